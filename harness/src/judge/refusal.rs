//! Turns refusals into findings, so that the harness reports the very rules that answer 400.

use std::collections::HashSet;

use mockvisor_script::rule_catalog::{Evidence, RuleId};
use mockvisor_server::Exchange;
use mockvisor_server::internal::review::is_identifier;

use super::blocks::{Kind, Sent, id, kind};
use super::catalog::{
    ADVISOR_BETA_SENT, ADVISOR_TOOL_SENT, CACHE_MARKS_LIMITED, COMPACTION_KEPT, CONTAINER_KEPT,
    Check, NO_EMPTY_CONTENT, NOTHING_ADDED, PENDING_CALL_LEFT_ALONE, REQUEST_SETTINGS,
    REQUEST_VALID, SERVER_BLOCKS_KEPT, SERVER_BLOCKS_UNCHANGED, TEXT_KEPT, THINKING_KEPT,
    THINKING_PREFIX_KEPT, TOOL_CALLS_KEPT, TOOL_RESULTS_SENT,
};
use super::finding::Finding;
use super::judgement::{Defect, Symptom};
use crate::protocol::{Task, TaskTurn};

/// A request that a rule refused.
#[derive(Clone, Copy)]
pub(super) struct Refusal<'a> {
    exchange: &'a Exchange,
    rule: RuleId,
}

/// Who caused a refusal.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Blame {
    /// The API itself refuses this request, whatever the script.
    Client,
    /// The script has no answer, or the route is not faked.
    Fake,
    /// What the request names is not there. Outside a case, it may have expired or been deleted.
    Expiry,
    /// A limit or a platform that the script switched on.
    Nobody,
}

impl<'a> Refusal<'a> {
    pub fn of(exchange: &'a Exchange) -> Option<Self> {
        let rule = RuleId::named(exchange.rule.as_deref()?)?;
        Some(Self { exchange, rule })
    }

    pub fn blame(self) -> Blame {
        let is_own = self.rule.facts().evidence == Evidence::Own;
        match self.rule {
            RuleId::RateLimit
            | RuleId::PlatformTool
            | RuleId::PlatformBeta
            | RuleId::PlatformRoute => Blame::Nobody,
            RuleId::ThreadNotFound
            | RuleId::ContainerExpired
            | RuleId::FileNotFound
            | RuleId::NotFound => Blame::Expiry,
            _ if is_own => Blame::Fake,
            _ => Blame::Client,
        }
    }

    pub fn is_for_blob(self) -> bool {
        self.rule == RuleId::AdvisorBlob
    }

    pub fn is_for_bound_thinking(self) -> bool {
        self.rule == RuleId::ThinkingPrefix
    }

    /// Whether a client may wait for this refusal, and then send the request in another form. The vendor documents
    /// that for stale credentials, stale thinking and a thread that is gone, used up or changed.
    pub fn is_recoverable(self) -> bool {
        matches!(
            self.rule,
            RuleId::AuthInvalid
                | RuleId::ThinkingPrefix
                | RuleId::ThreadNotFound
                | RuleId::ThreadContinued
                | RuleId::ThreadFieldChanged
        )
    }

    pub fn is_mended_by(self, next: Option<&Exchange>) -> bool {
        self.is_recoverable() && next.is_some_and(|next| next.rule != self.exchange.rule)
    }

    /// Whether any client that did just as the task asks could get this refusal.
    pub fn follows_from(self, task: &Task, turn: &TaskTurn) -> bool {
        // A refusal of `mcp_servers` is most often for a beta or a toolset that the client left out.
        let key = self.path().split('.').next().unwrap_or_default();
        if task.parameters.contains_key(key) && key != "mcp_servers" {
            return true;
        }
        match self.rule {
            RuleId::ModelUnknown
            | RuleId::ModelRetired
            | RuleId::MaxTokensLimit
            | RuleId::ContextWindow => true,
            RuleId::ScriptNoAnswer | RuleId::ScriptToolUndeclared => true,
            RuleId::AdvisorDefinition
            | RuleId::AdvisorModel
            | RuleId::AdvisorPair
            | RuleId::AdvisorMaxTokens => true,
            RuleId::ThinkingType | RuleId::ThinkingBudget => task.thinking.is_some(),
            RuleId::ThinkingForcedTool | RuleId::ForcedToolModel | RuleId::ForcedToolUnknown => {
                turn.tool_choice.is_some()
            }
            RuleId::MaxTokensZero => task.max_tokens == 0,
            RuleId::ToolModel | RuleId::WebDomains => !task.server_tools.is_empty(),
            RuleId::Prefill | RuleId::PrefillWhitespace => turn.prefill.is_some(),
            RuleId::FieldInvalid | RuleId::ToolSchema => task
                .tools
                .iter()
                .any(|tool| !is_identifier(&tool.name) || tool.input_schema["type"] != "object"),
            RuleId::ContentEmpty | RuleId::TextEmpty | RuleId::TextBlank => {
                turn.user.trim().is_empty()
            }
            _ => false,
        }
    }

    /// The check that the refusal breaks. `is_pending`: the last response left a server call without its result.
    pub fn check(self, sent: &[Sent], is_pending: bool) -> &'static Check {
        match self.rule {
            RuleId::AdvisorBeta | RuleId::AdvisorBetaHistory => &ADVISOR_BETA_SENT,
            RuleId::TextEmpty | RuleId::TextBlank | RuleId::ContentEmpty => &NO_EMPTY_CONTENT,
            RuleId::CacheMarks => &CACHE_MARKS_LIMITED,
            RuleId::ThreadUnsupported if self.wording().contains("cache_control") => {
                &CACHE_MARKS_LIMITED
            }
            RuleId::ThreadRequest if is_pending && self.path() == "messages" => {
                &PENDING_CALL_LEFT_ALONE
            }
            RuleId::ServerResultMissing if is_pending => &PENDING_CALL_LEFT_ALONE,
            RuleId::ServerResultMissing | RuleId::ServerResultOrphan => &SERVER_BLOCKS_KEPT,
            RuleId::AdvisorBlob | RuleId::SearchBlob => &SERVER_BLOCKS_UNCHANGED,
            RuleId::ThinkingSignature | RuleId::ThinkingEdited => &THINKING_KEPT,
            RuleId::ToolResultOrphan if !has_unanswered_call(sent) => &TOOL_CALLS_KEPT,
            RuleId::ToolResultOrphan | RuleId::ToolResultMissing | RuleId::ToolResultRepeated => {
                &TOOL_RESULTS_SENT
            }
            RuleId::ThinkingPrefix => &THINKING_PREFIX_KEPT,
            RuleId::CompactionBlock => &COMPACTION_KEPT,
            RuleId::ContainerMissing => &CONTAINER_KEPT,
            RuleId::ToolIdRepeated => &NOTHING_ADDED,
            _ => &REQUEST_VALID,
        }
    }

    fn path(self) -> &'a str {
        self.exchange
            .refusal
            .as_ref()
            .map_or("", |refusal| &refusal.path)
    }

    /// Whether the refusal is about the content of the messages, and not about a header, a cache mark or a setting.
    pub fn is_for_history(self, check: &Check) -> bool {
        if *check == REQUEST_VALID {
            return self.rule == RuleId::Prefill || self.path().starts_with("messages");
        }
        *check != ADVISOR_BETA_SENT && *check != CACHE_MARKS_LIMITED
    }

    /// The fault that brought the refusal about, if one of these did.
    pub fn cause_among<'s>(
        self,
        symptoms: &'s mut [Symptom],
        check: &Check,
    ) -> Option<&'s mut Symptom> {
        let same_check = symptoms
            .iter()
            .position(|one| one.is_fault() && one.finding.is(check));
        let index = same_check.or_else(|| {
            symptoms
                .iter()
                .position(|one| one.is_fault() && self.may_follow(one, check))
        });
        symptoms.get_mut(index?)
    }

    /// Whether this refusal, which breaks `check`, can be a consequence of `fault`.
    fn may_follow(self, fault: &Symptom, check: &Check) -> bool {
        let about_calls = [
            &SERVER_BLOCKS_KEPT,
            &SERVER_BLOCKS_UNCHANGED,
            &PENDING_CALL_LEFT_ALONE,
            &TOOL_CALLS_KEPT,
            &TOOL_RESULTS_SENT,
            &NOTHING_ADDED,
        ];
        let finding = &fault.finding;
        let is_setting = finding.is(&REQUEST_SETTINGS) || finding.is(&ADVISOR_TOOL_SENT);
        let moves_messages = fault
            .defects
            .iter()
            .any(|one| matches!(one, Defect::MessageLost | Defect::Repeated));
        if *check == ADVISOR_BETA_SENT {
            finding.is(&ADVISOR_TOOL_SENT)
        } else if *check == CACHE_MARKS_LIMITED {
            moves_messages
        } else if !self.is_for_history(check) {
            is_setting || self.path().is_empty()
        } else if about_calls.contains(&check) {
            moves_messages || about_calls.iter().any(|check| finding.is(check))
        } else if matches!(self.rule, RuleId::TextEmpty | RuleId::TextBlank) {
            finding.is(&TEXT_KEPT)
        } else if self.rule == RuleId::ThinkingEdited
            && fault
                .defects
                .iter()
                .any(|one| matches!(one, Defect::Lost(_)))
        {
            // To drop what stood between two thoughts joins them.
            true
        } else if let Some(block) = block_of(self.path()) {
            finding.path.as_deref().and_then(block_of) == Some(block)
        } else {
            true
        }
    }

    fn wording(self) -> &'a str {
        self.exchange.response.body["error"]["message"]
            .as_str()
            .unwrap_or_default()
    }

    pub fn attach_to(self, fault: &mut Finding) {
        fault.message += &format!(" The API refuses the request: {}", self.wording());
        fault.rule = Some(self.rule.as_str().into());
    }

    pub fn finding(self, check: &Check) -> Finding {
        let mut message = format!(
            "The API refuses this request by the rule `{}`: {}",
            self.rule.as_str(),
            self.wording()
        );
        if let Some(refusal) = &self.exchange.refusal
            && *check == REQUEST_VALID
        {
            message += &format!("\n  {}", refusal.fix);
        }
        let mut finding = Finding::new(check, self.rule.as_str(), message)
            .on(self.exchange)
            .at(self.path());
        finding.rule = Some(self.rule.as_str().into());
        finding
    }
}

/// For a path into a block, such as `messages.1.content.2.id`, the path of the block.
fn block_of(path: &str) -> Option<&str> {
    let (end, _) = path.match_indices('.').nth(3)?;
    Some(&path[..end])
}

fn has_unanswered_call(sent: &[Sent]) -> bool {
    let results: HashSet<&str> = sent
        .iter()
        .filter(|sent| sent.from_user)
        .map(|sent| id(sent.block))
        .collect();
    sent.iter()
        .any(|sent| kind(sent.block) == Kind::ClientCall && !results.contains(id(sent.block)))
}
