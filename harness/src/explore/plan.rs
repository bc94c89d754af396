//! Works out, from the exchanges of a clean run, which variations to try at which responses.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::LazyLock;

use mockvisor_script::document::built_in_table;
use mockvisor_script::models::{Model, Models};
use mockvisor_script::step::Step;
use mockvisor_script::variation::{MOST_VARIATIONS, Variation};
use mockvisor_server::{Exchange, Script};
use serde::Deserialize;
use serde_json::Value;

use super::conversation::is_served_whole;
use super::trial::Trial;
use crate::judge::reply::blocks;

/// More than the output tokens of any step that a variation adds.
const TOKENS_PER_STEP: u64 = 35;

static GROUPS: LazyLock<Vec<Group>> =
    LazyLock::new(|| built_in_table("variations.yaml", include_str!("variations.yaml")));

/// Variations that set off the same mistake.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    cause: String,
    fix: String,
    variations: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    id: String,
    about: String,
    #[serde(default)]
    needs: Vec<Need>,
    /// The server tool that the request must offer.
    offers: Option<String>,
    /// Its steps are repeated until that tool's `max_uses` is exceeded.
    #[serde(default)]
    exceeds_max_uses: bool,
    #[serde(default)]
    only_warns: bool,
    #[serde(default)]
    plays: Plays,
    vary: Variation,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Plays {
    #[default]
    Each,
    First,
    Together,
}

/// A fact about an exchange of the clean run.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Need {
    Stream,
    WholeBody,
    AcceptsGzip,
    Text,
    /// A character that takes several bytes.
    LongCharacter,
    /// A client call.
    Call,
    /// A call with nothing but thinking before it.
    BareCall,
    /// The model may think, and did not.
    Thinking,
    ShownThinking,
    /// No forced call or schema obliges the model to produce something.
    FreeForm,
}

/// A response of the clean run.
struct Response<'a> {
    exchange: &'a Exchange,
    /// Counted from 1 over the whole run.
    number: usize,
    /// The `entry` and `response` by which a variation finds it.
    address: (Option<usize>, Option<NonZeroU32>),
}

/// Every single variation that the API could play on these exchanges, in the order of the table.
pub(super) fn trials(script: &Script, exchanges: &[Exchange], models: &Models) -> Vec<Trial> {
    let responses = responses(script, exchanges);
    let mut trials = Vec::new();
    for group in GROUPS.iter() {
        for row in &group.variations {
            let fitting = responses
                .iter()
                .filter_map(|response| Some((response.number, row.at(response, models)?)));
            let at_one = |(number, variation)| group.trial(row, Some(number), vec![variation]);
            match row.plays {
                Plays::Each => trials.extend(fitting.map(at_one)),
                Plays::First => trials.extend(fitting.take(1).map(at_one)),
                Plays::Together => trials.extend(group.together(row, fitting)),
            }
        }
    }
    trials
}

fn responses<'a>(script: &Script, exchanges: &'a [Exchange]) -> Vec<Response<'a>> {
    // Side requests, such as one for a title, race with the main ones. They have a `when`, so each entry is counted alone.
    let counts_by_entry = script.file().turns.iter().any(|turn| turn.when.is_some());
    let mut counts = HashMap::new();
    let served = exchanges.iter().filter(|one| is_served_whole(one));
    let place = |(exchange, number): (&'a Exchange, usize)| {
        let entry = exchange.played.first().map(|played| played.entry);
        let entry = entry.filter(|_| counts_by_entry);
        let count = counts.entry(entry).or_insert(0);
        *count += 1;
        Response {
            exchange,
            number,
            address: (entry, NonZeroU32::new(*count)),
        }
    };
    served.zip(1..).map(place).collect()
}

impl Group {
    fn trial(&self, row: &Row, response: Option<usize>, variations: Vec<Variation>) -> Trial {
        let (id, about) = match response {
            Some(number) => (
                format!("{}@{number}", row.id),
                format!("At response {number}, {}.", row.about),
            ),
            None => (row.id.clone(), format!("In every response, {}.", row.about)),
        };
        Trial {
            id,
            about,
            cause: self.cause.clone(),
            fix: self.fix.clone(),
            only_warns: row.only_warns,
            variations,
        }
    }

    fn together(
        &self,
        row: &Row,
        fitting: impl Iterator<Item = (usize, Variation)>,
    ) -> Option<Trial> {
        let fitting = fitting.map(|(_, variation)| variation);
        let mut variations: Vec<Variation> = fitting.take(MOST_VARIATIONS).collect();
        let first = variations.first()?;
        // A variation with no server call fits any response, so one entry of `vary` serves for all.
        if row.offers.is_none() {
            variations = vec![Variation {
                entry: None,
                response: None,
                ..first.clone()
            }];
        }
        Some(self.trial(row, None, variations))
    }
}

impl Row {
    /// The variation for this response, if the API could send it there.
    fn at(&self, response: &Response, models: &Models) -> Option<Variation> {
        let exchange = response.exchange;
        if !self.needs.iter().all(|need| need.is_met(exchange, models)) {
            return None;
        }
        let mut variation = Variation {
            name: self.id.clone(),
            entry: response.address.0,
            response: response.address.1,
            ..self.vary.clone()
        };
        let request = exchange.request.full_body();
        if let Some(name) = &self.offers {
            let mut tools = request["tools"].as_array()?.iter();
            let tool =
                tools.find(|tool| tool["name"] == **name && tool["input_schema"].is_null())?;
            let calls = blocks(exchange)
                .iter()
                .filter(|block| block["name"] == **name);
            // An added call must not use up what the script's own calls need.
            match (tool["max_uses"].as_u64(), calls.count() as u64) {
                (Some(most @ ..=10), 0) if self.exceeds_max_uses => {
                    variation.first = vec![variation.first[0].clone(); most as usize + 1];
                }
                (Some(most), own) if own >= most => return None,
                _ if self.exceeds_max_uses => return None,
                _ => {}
            }
        }
        let used = exchange.response.body["usage"]["output_tokens"].as_u64()?;
        let room = request["max_tokens"].as_u64()?.saturating_sub(used);
        let added = variation.first.iter().chain(&variation.pending);
        let added = added.filter(|step| !matches!(step, Step::Extra(_))).count() as u64;
        (added * TOKENS_PER_STEP <= room).then_some(variation)
    }
}

impl Need {
    fn is_met(self, exchange: &Exchange, models: &Models) -> bool {
        let request = exchange.request.full_body();
        let model = request["model"].as_str().and_then(|name| models.get(name));
        let mut types = blocks(exchange).iter().map(|block| &block["type"]);
        let is_forced = matches!(
            request["tool_choice"]["type"].as_str(),
            Some("any" | "tool")
        );
        match self {
            Need::Stream => request["stream"] == true,
            Need::WholeBody => request["stream"] != true,
            Need::AcceptsGzip => {
                let accepted = exchange.request.headers.get("accept-encoding");
                accepted.is_some_and(|encodings| encodings.contains("gzip"))
            }
            Need::Text => blocks(exchange).iter().any(|block| {
                block["text"]
                    .as_str()
                    .is_some_and(|text| text.trim().len() > 1)
            }),
            Need::LongCharacter => !exchange.response.body["content"].to_string().is_ascii(),
            Need::Call => types.any(|kind| kind == "tool_use"),
            Need::BareCall => {
                let first = types
                    .find(|kind| *kind != "thinking")
                    .and_then(Value::as_str);
                !is_forced && first.is_some_and(|kind| kind.ends_with("tool_use"))
            }
            Need::Thinking => {
                let thinks = Model::thinks(model, request["thinking"]["type"].as_str());
                thinks && !is_forced && types.all(|kind| kind != "thinking")
            }
            Need::ShownThinking => match request["thinking"]["display"].as_str() {
                Some(display) => display != "omitted",
                None => model.is_none_or(|model| !model.hides_thinking),
            },
            Need::FreeForm => {
                let formats = [
                    &request["output_config"]["format"],
                    &request["output_format"],
                ];
                !is_forced && formats.iter().all(|format| format.is_null())
            }
        }
    }
}

/// The run that a saved script stands for, if it has variations of its own.
pub(super) fn saved_in(script: &Script) -> Option<Trial> {
    let as_trial = |variation: &Variation| {
        let mut rows = GROUPS
            .iter()
            .flat_map(|group| group.variations.iter().map(move |row| (group, row)));
        let Some((group, row)) = rows.find(|(_, row)| row.id == variation.name) else {
            return Trial {
                id: "vary".into(),
                about: "The script's `vary` plays.".into(),
                cause: "vary".into(),
                fix: String::new(),
                only_warns: false,
                variations: vec![variation.clone()],
            };
        };
        let number = variation
            .response
            .filter(|_| !matches!(row.plays, Plays::Together));
        group.trial(
            row,
            number.map(|number| number.get() as usize),
            vec![variation.clone()],
        )
    };
    let parts: Vec<Trial> = script.file().vary.iter().map(as_trial).collect();
    (!parts.is_empty()).then(|| Trial::combine(&Vec::from_iter(&parts)))
}
