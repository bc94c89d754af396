//! `rules` and `checks`, which print the same kind of list.

use mockvisor_harness::internal::judging::CHECKS;
use mockvisor_script::rule_catalog::RULES;

#[derive(clap::Args)]
pub struct Args {
    /// Print the page that is in the docs
    #[arg(long)]
    markdown: bool,
}

const RULES_PAGE: &str = "# Rules

The fake refuses a request only by one of these rules, and names it in the header `x-mockvisor-rule`.
If a request breaks several, the fake answers with one, and `mockvisor check` lists them all.
[Refused requests](refusals.md) says where the rules come from, and how to turn one off.

Evidence is given for the refusal and for its wording. It is *recorded* traffic, a public *probe* of the
live API, the vendor's *documented* word, an error *reported* by others, or *inferred* by analogy.
The API changes, so each rule has the month of its newest evidence, or the year where the source gives no month.

`mockvisor rules --markdown` writes this page.";

const CHECKS_PAGE: &str = "# Checks

A check is one thing that a correct client does. The same checks apply to every case, written or generated, and to
the traffic that `exec`, `explore` and `check` see. A broken check gives a finding. [The table](#the-checks) at the
end lists them all.

A `must` fails the run, because the API would refuse the request or the user gets a wrong result. A `should` only
warns. Some cases play what the real API never does, such as CRLF line endings or a server tool that was not declared.
In those, every finding only warns.

## One finding for each cause

Two independent mistakes give two findings, but the consequences of a mistake give no further ones. For example, a
client that drops the advisor's result breaks `server-blocks-kept`. The API then refuses its request, and that finding
quotes the error, so there is no finding for `request-valid`. A client that garbles non-ASCII text also gets one
finding, though the damage shows both in its history and in what its caller gets.

A finding is identified by its check and its cause, such as a block's type, a setting or a rule. A run has at most one
finding for each such pair.

## What passes

Correct clients differ, so none of these is a finding.

| Where | A client may |
|---|---|
| In a history | Add nulls or cache marks, reorder keys or tools, and add or drop `caller: direct`, `is_error: false` or `type: custom` |
| | Merge a paused response with its continuation, or keep them apart |
| | Drop text that is only whitespace, and send a single text block as a string |
| | Fill a schema's default into a call's input |
| | Drop what the vendor says to drop before a `fallback` block |
| In a tool's schema | Write references out, add `null` as a choice, and move a limit into the description. Losing a limit or a description only warns |
| | Forbid other keys in an object that lists its keys and does not say that it takes others |
| After a stream breaks off | Raise an error, retry with or without streaming, or keep the text so far and ask for the rest |
| After a 401 | Send the same request with new credentials |
| After a hang | Take up to twice its timeout to give up, or the timeout plus 4 s if that is longer. A retry gets 4 s more for each attempt so far, for its backoff |

## Apps and recordings

Under `exec` and `check` there is no adapter to say what the client was asked or what it returned, so the checks that
need those facts do not apply. An app may also shorten its history on purpose. So an app breaks a `must` only if the
API refuses its request, or if its user surely loses something. Everything else only warns.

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
unchanged and the server could not decrypt. In a recording it is not blamed for a value that the recorder cut short
or masked, as in `[REDACTED]`. Traffic that the fake served itself has no recorder, so there such a value does count.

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
