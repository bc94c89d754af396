//! A view of a Messages request that borrows from its parsed body.
//!
//! Reading never fails: what is malformed is passed over here and reported by the rules.

pub(crate) mod digest;
pub(crate) mod history;
pub(crate) mod summary;
pub(crate) mod thought;
pub(crate) mod token;

use mockvisor_script::models::{Model, Models};

use self::history::History;
use self::token::Token;
use crate::protocol::block::Family;
use crate::protocol::json::Json;
use crate::protocol::{ADVISOR, ADVISOR_TYPE};
use crate::seal::Sealer;

pub(crate) struct Request<'a> {
    pub body: &'a Json<'a>,
    /// The `anthropic-beta` header.
    pub betas: &'a str,
    pub model: Option<&'a Model>,
    /// The entries of `tools`, then those that system messages define.
    pub tools: Vec<Tool<'a>>,
    pub history: History<'a>,
    /// Its resumption or credit token, if we issued that.
    pub token: Option<Token>,
}

#[derive(Clone, Copy)]
pub(crate) struct Tool<'a> {
    /// Its `type`, which client tools may leave out.
    pub kind: &'a str,
    pub name: &'a str,
    pub json: &'a Json<'a>,
}

impl<'a> Tool<'a> {
    fn read(json: &'a Json<'a>) -> Self {
        Self {
            kind: json.text("type").unwrap_or("custom"),
            name: json.text("name").unwrap_or_default(),
            json,
        }
    }

    pub fn is_custom(&self) -> bool {
        self.kind == "custom"
    }

    pub fn is_advisor(&self) -> bool {
        self.kind == ADVISOR_TYPE
    }

    pub fn is_mcp_toolset(&self) -> bool {
        self.kind == "mcp_toolset"
    }

    /// Whether the model's code may call it. By default that holds for the web tools from 2026 on.
    pub fn is_called_by_code(&self) -> bool {
        match self.json.get("allowed_callers") {
            Some(callers) => callers
                .items()
                .iter()
                .any(|caller| caller.as_text() != Some("direct")),
            None => self.kind.starts_with("web_") && self.kind.rsplit('_').next() >= Some("2026"),
        }
    }

    /// Whether the client runs it: its own tools, and those such as bash that the vendor defines.
    pub fn runs_on_client(&self) -> bool {
        const SERVER_SIDE: [&str; 5] = ["advisor", "web_", "code_execution", "tool_search", "mcp_"];
        !SERVER_SIDE
            .iter()
            .any(|family| self.kind.starts_with(family))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Choice<'a> {
    Auto,
    None,
    Any,
    Tool(&'a str),
}

impl<'a> Request<'a> {
    pub fn read(body: &'a Json<'a>, betas: &'a str, models: &'a Models, sealer: &Sealer) -> Self {
        let history = History::read(body.list("messages"), sealer);
        let added = history.blocks.iter().filter(|block| block.aside);
        let added = added.filter_map(|block| block.json.get("tool")?.get("definition"));
        let tools = body
            .list("tools")
            .iter()
            .chain(added)
            .map(Tool::read)
            .collect();
        let model = body.text("model").and_then(|name| models.get(name));
        Self {
            body,
            betas,
            model,
            tools,
            history,
            token: Token::open(body, sealer),
        }
    }

    /// Every `cache_control` in the request, apart from the top-level one.
    pub fn cache_marks(&self) -> usize {
        let blocks = self.history.blocks.iter();
        let results = blocks
            .clone()
            .filter(|block| block.family == Family::ClientResult);
        let nested = results.flat_map(|block| block.json.list("content"));
        let all = self
            .body
            .list("tools")
            .iter()
            .chain(self.system())
            .chain(blocks.map(|block| block.json))
            .chain(nested);
        all.filter(|json| json.get("cache_control").is_some())
            .count()
    }

    pub fn beta_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.betas
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
    }

    /// Matches the start of a name, so that a family can be asked for without its date.
    pub fn has_beta(&self, start: &str) -> bool {
        self.beta_names().any(|name| name.starts_with(start))
    }

    pub fn system(&self) -> &'a [Json<'a>] {
        self.body.get("system").map_or(&[], Json::blocks)
    }

    pub fn advisor(&self) -> Option<&Tool<'a>> {
        self.tools.iter().find(|tool| tool.is_advisor())
    }

    /// The declared tool behind a server call of this name.
    pub fn server_tool(&self, call_name: &str) -> Option<&Tool<'a>> {
        if call_name == ADVISOR {
            return self.advisor();
        }
        let name = if call_name.ends_with("code_execution") {
            "code_execution"
        } else {
            call_name
        };
        self.tools
            .iter()
            .find(|tool| tool.name == name && !tool.is_custom())
    }

    /// A toolset or an MCP server may hold a tool under a name that the request does not show.
    pub fn may_have_tool(&self, name: &str) -> bool {
        self.body.get("mcp_servers").is_some()
            || self.server_tool(name).is_some()
            || self
                .tools
                .iter()
                .any(|tool| tool.name == name || tool.name.is_empty())
    }

    pub fn tool_choice(&self) -> Choice<'a> {
        let choice = self.body.get("tool_choice");
        match choice.and_then(|choice| choice.text("type")) {
            Some("none") => Choice::None,
            Some("any") => Choice::Any,
            Some("tool") => Choice::Tool(
                choice
                    .and_then(|choice| choice.text("name"))
                    .unwrap_or_default(),
            ),
            _ => Choice::Auto,
        }
    }

    pub fn takes_one_call_at_a_time(&self) -> bool {
        let choice = self.body.get("tool_choice");
        choice.is_some_and(|choice| choice.is_true("disable_parallel_tool_use"))
    }

    pub fn thinking_type(&self) -> Option<&'a str> {
        let kind = self.body.get("thinking")?.text("type")?;
        Some(if kind == "auto" { "adaptive" } else { kind })
    }

    pub fn thinks(&self) -> bool {
        Model::thinks(self.model, self.thinking_type())
    }

    /// Whether the model answers in fast mode.
    pub fn runs_fast(&self) -> bool {
        self.body.text("speed") == Some("fast")
            && self.model.is_some_and(|model| !model.ignores_fast_mode)
    }

    /// The schema that the answer must fit, and its path. Older clients send it as `output_format`.
    pub fn output_schema(&self) -> Option<(&'static str, &'a Json<'a>)> {
        let current = self
            .body
            .get("output_config")
            .and_then(|config| config.get("format"));
        match current {
            Some(format) => Some(("output_config.format.schema", format.get("schema")?)),
            None => Some((
                "output_format.schema",
                self.body.get("output_format")?.get("schema")?,
            )),
        }
    }

    pub fn enables_resumption(&self) -> bool {
        self.body
            .get("resumption")
            .is_some_and(|setting| setting.text("type") == Some("enabled"))
    }

    /// The `stop` step that its token has got past.
    pub fn passed_stop(&self) -> Option<usize> {
        self.token.as_ref()?.place.passed_stop
    }

    pub fn container_id(&self) -> Option<&'a str> {
        let setting = self.body.get("container")?;
        setting.as_text().or(setting.text("id"))
    }

    /// The `context_management` edit of this family, such as `clear_thinking`.
    pub fn context_edit(&self, family: &str) -> Option<&'a Json<'a>> {
        let edits = self.body.get("context_management")?.list("edits");
        edits.iter().find(|edit| {
            edit.text("type")
                .is_some_and(|kind| kind.starts_with(family))
        })
    }
}
