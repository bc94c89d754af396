//! Which features a run really reached, going by its transcript. A count of zero shows a blind spot.

use mockvisor_script::api::block::BlockKind;
use mockvisor_script::step::Step;
use mockvisor_server::Exchange;
use serde_json::Value;

use crate::case::Run;
use crate::judge::blocks::{Kind, block_kind, has_pending_call, is_advisors, kind, list, text};
use crate::run::Played;

pub(super) fn features(run: &Run, played: &Played) -> Vec<(&'static str, bool)> {
    let exchanges = &played.transcript.exchanges;
    fn content(exchange: &Exchange) -> &[Value] {
        list(&exchange.response.body["content"])
    }
    let blocks = || exchanges.iter().flat_map(content);
    let texts = || blocks().filter_map(text);
    let advice = |variant: &str| blocks().any(|block| block["content"]["type"] == variant);
    let stops = |exchange: &Exchange, reason: &str| exchange.response.body["stop_reason"] == reason;
    let any_stops = |reason: &str| exchanges.iter().any(|exchange| stops(exchange, reason));
    let calls = |exchange: &Exchange| {
        content(exchange)
            .iter()
            .filter(|block| kind(block) == Kind::ClientCall)
            .count()
    };
    let breaks =
        |exchange: &Exchange| exchange.response.status != 200 || exchange.response.cut.is_some();
    let in_a_row = |holds: &dyn Fn(&Exchange, &Exchange) -> bool| {
        exchanges.windows(2).any(|pair| holds(&pair[0], &pair[1]))
    };
    fn advisor(exchange: &Exchange) -> Option<&Value> {
        list(&exchange.request.full_body()["tools"])
            .iter()
            .find(|tool| tool["name"] == "advisor")
    }
    let has_step = |is_wanted: fn(&Step) -> bool| run.case.steps().any(is_wanted);
    let wire = run.case.file().wire;
    vec![
        ("streamed", run.stream),
        ("unstreamed", !run.stream),
        ("threads", run.threads),
        (
            "several turns",
            played
                .reports
                .as_ref()
                .is_some_and(|reports| reports.len() > 1),
        ),
        ("plain advice", advice("advisor_result")),
        ("redacted advice", advice("advisor_redacted_result")),
        ("advisor error", advice("advisor_tool_result_error")),
        (
            "truncated advice",
            blocks().any(|block| block["content"]["stop_reason"] == "max_tokens"),
        ),
        (
            "advisor changed",
            in_a_row(&|old, new| {
                advisor(old)
                    .zip(advisor(new))
                    .is_some_and(|(old, new)| old != new)
            }),
        ),
        (
            "advisor removed",
            in_a_row(&|old, new| advisor(old).is_some() && advisor(new).is_none()),
        ),
        (
            "other server tool",
            blocks().any(|block| kind(block) == Kind::ServerCall && !is_advisors(block)),
        ),
        ("pause", any_stops("pause_turn")),
        (
            "three pauses in a row",
            exchanges
                .windows(3)
                .any(|three| three.iter().all(|one| stops(one, "pause_turn"))),
        ),
        (
            "parallel tools",
            exchanges.iter().any(|exchange| calls(exchange) > 1),
        ),
        (
            "pending call beside tools",
            exchanges
                .iter()
                .any(|one| calls(one) > 0 && has_pending_call(content(one))),
        ),
        (
            "over ten blocks",
            exchanges
                .iter()
                .any(|exchange| content(exchange).len() > 10),
        ),
        (
            "thinking",
            blocks().any(|block| kind(block) == Kind::Thinking),
        ),
        (
            "pings in a wait",
            exchanges
                .iter()
                .flat_map(|exchange| &exchange.response.waits)
                .any(|wait| wait.pings > 0),
        ),
        (
            "HTTP error",
            exchanges
                .iter()
                .any(|exchange| exchange.response.status != 200),
        ),
        (
            "cut response",
            exchanges
                .iter()
                .any(|exchange| exchange.response.cut.is_some()),
        ),
        ("retry", in_a_row(&|old, _| breaks(old))),
        (
            "fault on a resume",
            in_a_row(&|old, new| stops(old, "pause_turn") && !breaks(old) && breaks(new)),
        ),
        ("max_tokens", any_stops("max_tokens")),
        ("refusal", any_stops("refusal")),
        (
            "pending code",
            exchanges.iter().any(|one| {
                one.response.body["container"].is_object() && has_pending_call(content(one))
            }),
        ),
        (
            "given schema",
            run.case
                .client()
                .tools
                .iter()
                .any(|tool| tool.input_schema.is_some()),
        ),
        ("empty text", texts().any(str::is_empty)),
        ("non-ASCII text", texts().any(|text| !text.is_ascii())),
        ("text over 4 KB", texts().any(|text| text.len() > 4096)),
        (
            "split writes",
            wire.write_bytes.is_some() || wire.split_characters,
        ),
        ("unknown events", wire.unknown_events || wire.unknown_deltas),
        (
            "unknown block",
            blocks().any(|block| block_kind(block) == BlockKind::Unknown),
        ),
        (
            "citation",
            blocks().any(|block| !list(&block["citations"]).is_empty()),
        ),
        (
            "compaction block",
            blocks().any(|block| block_kind(block) == BlockKind::Compaction),
        ),
        (
            "fallback",
            blocks().any(|block| block_kind(block) == BlockKind::Fallback),
        ),
        (
            "unknown field",
            has_step(|step| matches!(step, Step::Extra(_))),
        ),
        (
            "scripted ping",
            run.stream && has_step(|step| matches!(step, Step::Ping(_))),
        ),
        ("other framing", run.is_hypothetical()),
    ]
}
