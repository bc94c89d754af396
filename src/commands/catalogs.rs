//! `rules` and `checks`, which print the same kind of list.

use mockvisor_harness::internal::CHECKS;
use mockvisor_server::internal::RULES;

#[derive(clap::Args)]
pub struct Args {
    /// Print the page that is in the docs
    #[arg(long)]
    markdown: bool,
}

const RULES_PAGE: &str = "# Rules

The fake refuses a request only by one of these rules, and names it in the header `x-mockvisor-rule`.
Where several apply it answers with one, and `mockvisor check` lists them all. [Refusals](refusals.md)
says where the rules come from, and how to let one go.

Evidence is given for the refusal and for its wording. It is *recorded* traffic, a public *probe* of the
live API, the vendor's *documented* word, an error *reported* by others, or *inferred* by analogy.
The API changes, so each rule has the month of its newest evidence, or the year where the source gives no month.

`mockvisor rules --markdown` writes this page.";

const CHECKS_PAGE: &str = "# Checks

A check is one thing that a correct client does. One judge applies every check to every case, written or
generated, and to the traffic that `exec` and `check` read. A broken check gives a finding. A `must` fails the
run: the API would refuse the request, or the user gets a wrong result. A `should` only warns. In a case that
plays what the real API never does, such as CRLF framing or a server tool that was not declared, every finding
is a `should`.

## One finding for each cause

Judging goes on after a finding, so two independent faults give two findings. What follows from a fault gives
none. A client that drops the advisor's result gets `server-blocks-kept`, with the API's refusal quoted in it,
and no `request-valid`. One that garbles non-ASCII text gets one finding, though the damage shows in its history
and in its report. A finding's key is its check and its cause, such as a block's type, a setting or a rule, and a run has
one finding for each key.

## What passes

- In a history: added nulls, `caller: direct` or `is_error: false` added or dropped, paused and resumed parts
  merged or not, whitespace-only text dropped, string content for one text block, key order, tool order,
  `type: custom`, cache marks, a schema's default filled into a call's input, and what the vendor says to drop
  before a `fallback` block.
- In a tool's schema: references written out, `null` added as a choice, a limit moved into the description, and an
  object closed that lists its keys and does not say that it takes others. A lost limit or description only warns.
- After a stream breaks off: an error, a retry, which may be unstreamed, or a request that keeps the text so far
  and asks for the rest.
- After a 401: the same request with new credentials.
- After a hang: giving up within twice the timeout, or within 4 s more than it if that is longer. A retry
  gets 4 s more for each attempt so far, for its backoff.

## Apps and recordings

`exec` and `check` have no task and no report, so the checks that need one do not apply. An app may shorten its
history on purpose. There a `must` means that the API refuses the request, or that the user loses something for
sure. All else warns.

| The app | Level |
|---|---|
| Drops advice, thinking or another server block from a turn that is still going on | `must` |
| Replaces or makes up advice, or never resumes a paused turn | `must` |
| Runs a call that was refused, that a limit cut, or that broke off halfway | `must` |
| Goes on from half an answer, with nothing that asks for the rest | `must` |
| Runs a whole call from a stream that broke off later | `should` |

A call counts as run if its result is sent, unless that has `is_error` or its first line has words such as
\"error\", \"skipped\" or \"not run\". A call that was refused or cut may be left out of the history, or come back with any input.

A program is not blamed for a script that has no answer, a route that is not faked, or a blob that it sent back
unchanged and the server could not open. In a recording it is not blamed for a value that the recorder masked,
as in `[REDACTED]`, or cut short. The fake's own traffic has no recorder, so nothing is taken for a mask there.

## The checks

`mockvisor checks --markdown` writes this page.";

pub fn rules(args: Args) -> String {
    let rows = RULES.iter().map(|rule| {
        let known = format!("{} {}", rule.evidence, rule.as_of);
        let evidence = format!("{}; wording {}", known.trim_end(), rule.wording);
        [
            rule.id.into(),
            rule.status.to_string(),
            rule.refuses.into(),
            evidence,
            rule.fix.into(),
        ]
    });
    listing(args, RULES_PAGE, ["Rule", "Status", "Refuses"], rows)
}

pub fn checks(args: Args) -> String {
    let rows = CHECKS.iter().map(|check| {
        [
            check.id.into(),
            check.level.to_string(),
            check.expects.into(),
            check.evidence.into(),
            check.fix.into(),
        ]
    });
    listing(args, CHECKS_PAGE, ["Check", "Level", "Expects"], rows)
}

fn listing(
    args: Args,
    page: &str,
    columns: [&str; 3],
    rows: impl Iterator<Item = [String; 5]>,
) -> String {
    if args.markdown {
        let rows = rows.map(|[id, rest @ ..]| format!("\n| `{id}` | {} |", rest.join(" | ")));
        format!(
            "{page}\n\n| {} | Evidence | Fix |\n|---|---|---|---|---|{}",
            columns.join(" | "),
            rows.collect::<String>()
        )
    } else {
        let rows = rows.map(|[id, grade, what, evidence, fix]| {
            format!("{id} ({grade})\n  {what}\n  evidence: {evidence}\n  fix: {fix}")
        });
        rows.collect::<Vec<_>>().join("\n\n")
    }
}
