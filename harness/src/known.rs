//! Known failures: a text file with a case and a check on each line.

use std::path::Path;

use globset::{Glob, GlobMatcher};
use mockvisor_server::internal::did_you_mean;

use crate::files::{self, FileError};
use crate::judge::Finding;
use crate::judge::catalog::{self, CHECKS, KNOWN_FAILURE_CURRENT, SNAPSHOT_MATCHES};
use crate::report::{CaseResult, Verdict};

#[derive(Default)]
pub struct KnownFailures {
    /// Each line as written, so that rewriting the file keeps its comments.
    lines: Vec<(String, Option<Entry>)>,
}

struct Entry {
    case: String,
    pattern: Option<GlobMatcher>,
    check: &'static str,
}

impl Entry {
    fn read(line: &str) -> Result<Option<Self>, String> {
        let starts_comment = |(index, _): &(usize, &str)| {
            line[..*index]
                .chars()
                .next_back()
                .is_none_or(char::is_whitespace)
        };
        let entry = line[..line
            .match_indices('#')
            .find(starts_comment)
            .map_or(line.len(), |(index, _)| index)]
            .trim();
        if entry.is_empty() {
            return Ok(None);
        }
        let form = "write a case and a check, as in `pause-twice.stream pause-resumed`.";
        let (case, check) = entry.rsplit_once(char::is_whitespace).ok_or(form)?;
        let hint = || did_you_mean(check, CHECKS.iter().map(|check| check.id));
        let known = catalog::find(check)
            .ok_or_else(|| format!("there is no check `{check}`.{} Otherwise, {form}", hint()))?;
        let case = case.trim_end();
        Ok(Some(Self {
            case: case.into(),
            pattern: Glob::new(case).ok().map(|glob| glob.compile_matcher()),
            check: known.id,
        }))
    }

    fn names(&self, case: &CaseResult) -> bool {
        let name = case
            .id
            .rsplit_once('.')
            .map_or(case.id.as_str(), |(name, _)| name);
        let is_named = |id: &str| self.case == id.replace('#', "?") || self.case == id;
        is_named(&case.id)
            || self.case == name
            || self
                .pattern
                .as_ref()
                .is_some_and(|pattern| pattern.is_match(&case.id))
    }

    /// Only a run of every case can tell that an entry's case is gone, or that a pattern fits no failure.
    fn is_stale(&self, cases: &[CaseResult], ran_all: bool) -> bool {
        let named = || cases.iter().filter(|case| self.names(case));
        let still_fails = named().any(|case| {
            case.findings
                .iter()
                .any(|finding| finding.check == self.check)
        });
        let was_tried = named().any(|case| case.id == self.case && case.verdict != Verdict::Skip);
        !still_fails && (ran_all || was_tried)
    }
}

impl KnownFailures {
    /// `None` if there is no such file.
    pub fn load(path: &Path) -> Result<Option<Self>, FileError> {
        let Some(text) = files::read(path)? else {
            return Ok(None);
        };
        let read = |(index, line): (usize, &str)| match Entry::read(line) {
            Ok(entry) => Ok((line.to_owned(), entry)),
            Err(problem) => Err(FileError(format!(
                "{}:{}: {problem}",
                path.display(),
                index + 1
            ))),
        };
        // A lone CR would hide the entries after a comment.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        Ok(Some(Self {
            lines: text
                .lines()
                .enumerate()
                .map(read)
                .collect::<Result<_, _>>()?,
        }))
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.lines.iter().filter_map(|(_, entry)| entry.as_ref())
    }

    /// Generated cases have no lasting names, so there a check is excused wherever it fails.
    pub(crate) fn lists_check(&self, check: &str) -> bool {
        self.entries().any(|entry| entry.check == check)
    }

    pub(crate) fn excuse(&self, case: &mut CaseResult) {
        let excused: Vec<&str> = self
            .entries()
            .filter(|entry| entry.names(case))
            .map(|entry| entry.check)
            .collect();
        case.findings
            .iter_mut()
            .for_each(|finding| finding.known = excused.contains(&finding.check.as_str()));
    }

    pub(crate) fn stale(&self, cases: &[CaseResult], ran_all: bool) -> Vec<(String, Finding)> {
        let stale = self
            .entries()
            .filter(|entry| entry.is_stale(cases, ran_all));
        let finding = |entry: &Entry| {
            let message = format!(
                "`{} {}` is listed as a known failure, and no longer fails.",
                entry.case, entry.check
            );
            (
                entry.case.clone(),
                Finding::new(&KNOWN_FAILURE_CURRENT, message),
            )
        };
        stale.map(finding).collect()
    }

    /// The file with its stale entries removed and the new failures added.
    pub fn rewritten(&self, cases: &[CaseResult], ran_all: bool) -> String {
        let is_kept = |entry: &Option<Entry>| {
            entry
                .as_ref()
                .is_none_or(|entry| !entry.is_stale(cases, ran_all))
        };
        let mut text: String = self
            .lines
            .iter()
            .filter(|(_, entry)| is_kept(entry))
            .map(|(line, _)| format!("{line}\n"))
            .collect();
        for case in cases {
            for finding in case.findings.iter().filter(|finding| is_excusable(finding)) {
                if !self
                    .entries()
                    .any(|entry| entry.names(case) && entry.check == finding.check)
                {
                    // A `#` could start a comment, and `?` stands for any character.
                    text += &format!("{} {}\n", case.id.replace('#', "?"), finding.check);
                }
            }
        }
        text
    }
}

pub(crate) fn is_excusable(finding: &Finding) -> bool {
    finding.level == catalog::Level::Must
        && !finding.is(&SNAPSHOT_MATCHES)
        && !finding.is(&KNOWN_FAILURE_CURRENT)
}
