//! Known failures: a text file with a case and a check on each line. After a colon, a check may name its subject.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use globset::{Glob, GlobMatcher};
use mockvisor_server::internal::did_you_mean;

use crate::files::{self, FileError};
use crate::judge::Finding;
use crate::judge::catalog::{self, CHECKS, KNOWN_FAILURE_CURRENT, SNAPSHOT_MATCHES};

const GLOB_CHARACTERS: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

/// The pairs of case and check that a user has excused.
#[derive(Default)]
pub struct KnownFailures {
    /// Each line as written, so that rewriting the file keeps its comments.
    lines: Vec<String>,
    entries: Vec<Entry>,
    /// The places in `entries`, by the case as it is written.
    by_case: HashMap<String, Vec<usize>>,
    /// The places of the entries whose case is a glob.
    globs: Vec<usize>,
    /// Each check as it is written, with any subject.
    checks: HashSet<String>,
}

pub(crate) struct Entry {
    line: usize,
    pub case: String,
    /// As it is written, with any subject.
    pub check: String,
    matcher: OnceCell<Option<GlobMatcher>>,
}

/// One run's outcome, as far as it bears on the entries.
pub(crate) struct Outcome<'a> {
    pub id: &'a str,
    pub findings: &'a [Finding],
    /// The run was played and has a verdict, or is one that this client always skips.
    pub is_conclusive: bool,
}

/// How much of what the file may name was run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Coverage {
    SomeRuns,
    /// Every run of some cases. A glob may be there for other cases.
    WholeCases,
    WholeSuite,
}

impl Entry {
    fn read(number: usize, line: &str) -> Result<Option<Self>, String> {
        let starts_comment = |index: &usize| {
            let before = line[..*index].chars().next_back();
            before.is_none_or(char::is_whitespace)
        };
        let mut hashes = line.match_indices('#').map(|(index, _)| index);
        let entry = line[..hashes.find(starts_comment).unwrap_or(line.len())].trim();
        if entry.is_empty() {
            return Ok(None);
        }
        let form = "write a case and a check, as in `pause-twice.stream pause-resumed`.";
        let (case, check) = entry.rsplit_once(char::is_whitespace).ok_or(form)?;
        let id = check_id(check);
        if catalog::find(id).is_none() {
            let hint = did_you_mean(id, CHECKS.iter().map(|check| check.id));
            return Err(format!("there is no check `{id}`.{hint} Otherwise, {form}"));
        }
        Ok(Some(Self {
            line: number,
            case: case.trim_end().into(),
            check: check.into(),
            matcher: OnceCell::new(),
        }))
    }

    /// A glob is slow to compile, so its plain ends are tried first.
    fn glob_matches(&self, id: &str) -> bool {
        let start = self.case.split(GLOB_CHARACTERS).next().unwrap_or_default();
        let end = self.case.rsplit(GLOB_CHARACTERS).next().unwrap_or_default();
        let is_simple = !self.case.contains(['[', '{', '\\']);
        let mut pieces = self.case.split(['*', '?']);
        if !id.starts_with(start)
            || !id.ends_with(end)
            || is_simple && !pieces.all(|piece| id.contains(piece))
        {
            return false;
        }
        let compile = || Glob::new(&self.case).ok().map(|it| it.compile_matcher());
        let matcher = self.matcher.get_or_init(compile);
        matcher.as_ref().is_some_and(|glob| glob.is_match(id))
    }
}

/// A `#` could start a comment, and `?` stands for any character.
fn as_written(id: &str) -> String {
    id.replace('#', "?")
}

pub(crate) fn check_id(written: &str) -> &str {
    written.split_once(':').map_or(written, |(id, _)| id)
}

/// The narrowest way to list a finding, such as `request-settings:max_tokens`.
fn check_as_written(finding: &Finding) -> String {
    match finding.subject() {
        Some(subject) => format!("{}:{subject}", finding.check),
        None => finding.check.clone(),
    }
}

fn is_listed(finding: &Finding, checks: &HashSet<String>) -> bool {
    checks.contains(&finding.check) || checks.contains(&check_as_written(finding))
}

fn case_name(id: &str) -> &str {
    id.rsplit_once('.').map_or(id, |(name, _)| name)
}

impl KnownFailures {
    /// `None` if there is no such file.
    pub fn load(path: &Path) -> Result<Option<Self>, FileError> {
        let Some(text) = files::read(path)? else {
            return Ok(None);
        };
        let mut known = Self::default();
        // A lone CR would hide the entries after a comment.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        for (number, line) in text.lines().enumerate() {
            let entry = Entry::read(number, line).map_err(|problem| {
                FileError(format!("{}:{}: {problem}", path.display(), number + 1))
            })?;
            known.lines.push(line.into());
            if let Some(entry) = entry {
                known.add(entry);
            }
        }
        Ok(Some(known))
    }

    fn add(&mut self, entry: Entry) {
        let place = self.entries.len();
        if entry.case.contains(GLOB_CHARACTERS) {
            self.globs.push(place);
        }
        let places = self.by_case.entry(entry.case.clone()).or_default();
        places.push(place);
        self.checks.insert(entry.check.clone());
        self.entries.push(entry);
    }

    /// The places of the entries that name a run: by its id, by its case, or by a glob.
    fn naming(&self, id: &str) -> Vec<usize> {
        let mut places = Vec::new();
        for name in [id, &as_written(id), case_name(id)] {
            places.extend(self.by_case.get(name).into_iter().flatten());
        }
        let globs = self.globs.iter();
        places.extend(globs.filter(|place| self.entries[**place].glob_matches(id)));
        places
    }

    fn checks_for(&self, id: &str) -> HashSet<String> {
        let places = self.naming(id).into_iter();
        places
            .map(|place| self.entries[place].check.clone())
            .collect()
    }

    /// Generated cases have no lasting names, so there a check is excused wherever it fails.
    pub(crate) fn lists(&self, finding: &Finding) -> bool {
        is_listed(finding, &self.checks)
    }

    /// Marks as known each finding whose own check is listed for the run.
    pub(crate) fn excuse(&self, id: &str, findings: &mut [Finding]) {
        let excused = self.checks_for(id);
        for finding in findings {
            finding.known = is_listed(finding, &excused);
        }
    }

    /// The entries that these runs prove to fail no more. One that names none of them is for cases outside the run.
    pub(crate) fn stale(&self, runs: &[Outcome], coverage: Coverage) -> Vec<&Entry> {
        let mut is_stale: Vec<Option<bool>> = vec![None; self.entries.len()];
        for run in runs {
            for place in self.naming(run.id) {
                let entry = &self.entries[place];
                let needed = if entry.case == run.id || entry.case == as_written(run.id) {
                    Coverage::SomeRuns
                } else if entry.case == case_name(run.id) {
                    Coverage::WholeCases
                } else {
                    Coverage::WholeSuite
                };
                let still_fails = run.findings.iter().any(|found| {
                    found.check == entry.check || check_as_written(found) == entry.check
                });
                let is_fixed = run.is_conclusive && !still_fails && coverage as u8 >= needed as u8;
                *is_stale[place].get_or_insert(true) &= is_fixed;
            }
        }
        let entries = self.entries.iter().zip(is_stale);
        entries
            .filter(|(_, is_stale)| *is_stale == Some(true))
            .map(|(entry, _)| entry)
            .collect()
    }

    /// The cases, as written, of the entries that name none of these runs.
    pub(crate) fn unmatched(&self, runs: &[Outcome]) -> Vec<&str> {
        let matched: HashSet<usize> = runs.iter().flat_map(|run| self.naming(run.id)).collect();
        let entries = self.entries.iter().enumerate();
        entries
            .filter(|(place, _)| !matched.contains(place))
            .map(|(_, entry)| entry.case.as_str())
            .collect()
    }

    /// The file with its stale entries removed and the new failures added.
    pub(crate) fn rewritten(&self, runs: &[Outcome], coverage: Coverage) -> String {
        let stale = self.stale(runs, coverage);
        let stale: HashSet<usize> = stale.iter().map(|entry| entry.line).collect();
        let mut text = String::new();
        for (number, line) in self.lines.iter().enumerate() {
            if !stale.contains(&number) {
                text += &format!("{line}\n");
            }
        }
        for run in runs {
            let mut listed = self.checks_for(run.id);
            for finding in run.findings {
                if is_excusable(finding) && !is_listed(finding, &listed) {
                    let check = check_as_written(finding);
                    text += &format!("{} {check}\n", as_written(run.id));
                    listed.insert(check);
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
