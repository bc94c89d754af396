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

`mockvisor rules --markdown` writes this page.";

const CHECKS_PAGE: &str = "# Checks

One judge applies every check to every case, written or generated. A `must` fails the run: the API would
refuse the request, or the user gets a wrong result. A `should` only warns. In a case that plays what the
real API never does, such as CRLF framing, every finding is a `should`.

Judging a case stops at its first broken `must`, so one cause gives one finding. These differences in a
history pass: added nulls, `caller: direct` or `is_error: false` added or dropped, paused and resumed parts
merged or not, whitespace-only text dropped, string content for one text block, key order, tool order,
`type: custom`, and cache marks. After a stream breaks off, the rest of its turn may go unstreamed.

`mockvisor checks --markdown` writes this page.";

pub fn rules(args: Args) -> String {
    let rows = RULES.iter().map(|rule| {
        let evidence = format!("{}; wording {}", rule.evidence, rule.wording);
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
