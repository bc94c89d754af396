//! Compares a block that came back in a history with the block that was served.

use serde_json::{Value, json};

use super::blocks::{Kind, Sent, is_advisors, kind, list, type_name};
use super::catalog::DETAILS_KEPT;
use super::difference::{Difference, differences};
use super::finding::Finding;
use super::history::{Comparison, Served, when_changed};
use super::judgement::Defect;
use super::marks::{is_masked_prose, is_placeholder};

impl Comparison<'_> {
    pub(super) fn changed(&mut self, served: &Served, sent: Sent) {
        let block = &*served.block;
        if block == sent.block {
            return;
        }
        let as_block = sent
            .block
            .as_str()
            .map(|text| json!({ "type": "text", "text": text }));
        for difference in differences(block, as_block.as_ref().unwrap_or(sent.block)) {
            let has_fewer_citations = difference.path == ".citations"
                && list(difference.actual).len() < list(difference.expected).len();
            if has_fewer_citations
                || self.fills_in_default(block, &difference)
                || self.is_recorders(&difference)
            {
                continue;
            }
            // A citation can be rebuilt in several valid ways.
            let is_detail =
                difference.is_lost_detail() || difference.path.starts_with(".citations");
            let check = if is_detail {
                &DETAILS_KEPT
            } else {
                when_changed(block)
            };
            let message = format!(
                "The `{}` block from response {} came back changed.",
                type_name(block),
                served.by
            );
            let cause = format!("{}.{}", type_name(block), difference.field());
            let finding = Finding::new(check, &cause, message)
                .at(sent.path() + &difference.path)
                .comparing(difference.expected, difference.actual);
            let mut symptom = finding.caused_by(Defect::altered(
                kind(block),
                difference.expected,
                difference.actual,
            ));
            if difference.path.starts_with(".citations") {
                symptom.defects = vec![Defect::Citations];
            }
            // An app may shorten the results of a finished turn, but may never replace advice with other text.
            let is_replaced = is_advisors(block) && !difference.actual.is_null();
            symptom.is_sure_loss = kind(block) == Kind::ServerResult
                && !difference.expected.is_null()
                && (served.in_current_turn || is_replaced);
            self.symptoms.push(symptom);
        }
    }

    /// Whether a call's input has only gained a parameter, with the default that the tool's schema gives it.
    fn fills_in_default(&self, call: &Value, difference: &Difference) -> bool {
        let tools = list(&self.terms.request.request.full_body()["tools"]);
        let tool = tools.iter().find(|tool| tool["name"] == call["name"]);
        let Some((tool, path)) = tool.zip(difference.path.strip_prefix(".input")) else {
            return false;
        };
        let mut schema = &tool["input_schema"];
        for key in path.split('.').skip(1) {
            schema = schema["properties"].get(key).unwrap_or(&schema["items"]);
        }
        gains_only_defaults(difference.expected, difference.actual, schema)
    }

    /// Whether a recorder made the difference. If the server accepted the request, its seals were intact when it was sent.
    fn is_recorders(&self, difference: &Difference) -> bool {
        const SEALS: [&str; 4] = ["signature", "data", "encrypted_content", "encrypted_index"];
        let request = self.terms.request;
        let (Some(served), Some(sent)) = (difference.expected.as_str(), difference.actual.as_str())
        else {
            return false;
        };
        let key = difference.path.rsplit('.').next().unwrap_or_default();
        let is_seal = SEALS.contains(&key);
        let is_opaque = is_seal || key == "id" || key == "tool_use_id";
        let is_mark = |text| {
            if is_opaque {
                request.provenance.has_scrubbed_ids || is_placeholder(text)
            } else {
                is_masked_prose(text)
            }
        };
        request.provenance.is_recorded
            && (is_seal && request.response.status == 200 || is_mark(served) || is_mark(sent))
    }
}

fn gains_only_defaults(served: &Value, sent: &Value, schema: &Value) -> bool {
    match (served, sent) {
        (Value::Object(served), Value::Object(sent)) => {
            let is_kept_or_default = |(key, value): (&String, &Value)| {
                let property = &schema["properties"][key];
                match served.get(key) {
                    Some(served) => gains_only_defaults(served, value, property),
                    None => property.get("default") == Some(value),
                }
            };
            served.keys().all(|key| sent.contains_key(key)) && sent.iter().all(is_kept_or_default)
        }
        (Value::Array(served), Value::Array(sent)) if served.len() == sent.len() => {
            let mut pairs = served.iter().zip(sent);
            pairs.all(|(served, sent)| gains_only_defaults(served, sent, &schema["items"]))
        }
        _ => served == sent,
    }
}
