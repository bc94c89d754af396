//! Known failures: a text file with a case and a check on each line. After a colon, a check may name one cause.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use globset::{Glob, GlobMatcher};

use super::{Excuse, Excuses, Status, Verdict};
use crate::files::{self, FileError};
use crate::judge::Finding;

const GLOB_CHARACTERS: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

/// The pairs of case and check that a user has excused.
#[derive(Default)]
pub struct KnownFailures {
    /// Each line as written, so that rewriting the file keeps its comments.
    lines: Vec<String>,
    entries: Vec<KnownFailure>,
    /// The places in `entries`, by the case as it is written.
    by_case: HashMap<String, Vec<usize>>,
    /// The places of the entries whose case is a glob.
    globs: Vec<usize>,
}

/// One line of the file.
pub(crate) struct KnownFailure {
    line: usize,
    pub case: String,
    pub excuse: Excuse,
    matcher: OnceCell<Option<GlobMatcher>>,
}

/// How much of what the file may name was run.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Coverage {
    SomeRuns,
    /// Every run of some cases. A glob may be there for other cases.
    WholeCases,
    WholeSuite,
}

impl KnownFailure {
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
        let excuse = check
            .parse()
            .map_err(|problem| format!("{problem} Otherwise, {form}"))?;
        Ok(Some(Self {
            line: number,
            case: case.trim_end().into(),
            excuse,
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

/// A run's id as the file spells it. A `#` would start a comment, so the glob `?` takes its place.
fn as_written(id: &str) -> String {
    id.replace('#', "?")
}

/// The findings of a run, each followed by those of its echoes that needed an excuse of their own.
fn all_findings(run: &Verdict) -> impl Iterator<Item = &Finding> {
    run.findings.iter().flat_map(|finding| {
        std::iter::once(finding).chain(finding.echoes.iter().filter(|echo| echo.known))
    })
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
            let entry = KnownFailure::read(number, line).map_err(|problem| {
                FileError(format!("{}:{}: {problem}", path.display(), number + 1))
            })?;
            known.lines.push(line.into());
            if let Some(entry) = entry {
                known.add(entry);
            }
        }
        Ok(Some(known))
    }

    fn add(&mut self, entry: KnownFailure) {
        let place = self.entries.len();
        if entry.case.contains(GLOB_CHARACTERS) {
            self.globs.push(place);
        }
        let places = self.by_case.entry(entry.case.clone()).or_default();
        places.push(place);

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

    /// The excuses of the lines that name this run.
    pub fn excuses_for(&self, id: &str) -> Excuses {
        let places = self.naming(id).into_iter();
        places
            .map(|place| self.entries[place].excuse.clone())
            .collect()
    }

    /// The excuses of every line, for generated runs, which have no lasting names.
    pub fn excuses_anywhere(&self) -> Excuses {
        let distinct: HashSet<&Excuse> = self.entries.iter().map(|entry| &entry.excuse).collect();
        distinct.into_iter().cloned().collect()
    }

    /// The entries whose runs no longer fail. An entry that names none of these runs is not stale.
    pub(crate) fn stale(&self, runs: &[Verdict], coverage: Coverage) -> Vec<&KnownFailure> {
        let mut is_stale: Vec<Option<bool>> = vec![None; self.entries.len()];
        for run in runs {
            let is_conclusive = match run.status() {
                // If whole cases were run, this client always skips the run, and so needs no entry for it.
                Status::Skip => coverage > Coverage::SomeRuns,
                _ => !run.is_unreported(),
            };
            for place in self.naming(&run.id) {
                let entry = &self.entries[place];
                let needed = if entry.case == run.id || entry.case == as_written(&run.id) {
                    Coverage::SomeRuns
                } else if entry.case == case_name(&run.id) {
                    Coverage::WholeCases
                } else {
                    Coverage::WholeSuite
                };
                let mut found = run
                    .findings
                    .iter()
                    .flat_map(|finding| finding.echoes.iter().chain([finding]));
                let still_fails = found.any(|finding| entry.excuse.covers(finding));
                let is_fixed = is_conclusive && !still_fails && coverage >= needed;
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
    pub(crate) fn unmatched(&self, runs: &[Verdict]) -> Vec<&str> {
        let matched: HashSet<usize> = runs.iter().flat_map(|run| self.naming(&run.id)).collect();
        let entries = self.entries.iter().enumerate();
        entries
            .filter(|(place, _)| !matched.contains(place))
            .map(|(_, entry)| entry.case.as_str())
            .collect()
    }

    /// The file with its stale entries removed and the new failures added.
    pub(crate) fn rewritten(&self, runs: &[Verdict], coverage: Coverage) -> String {
        let stale = self.stale(runs, coverage);
        let stale: HashSet<usize> = stale.iter().map(|entry| entry.line).collect();
        let mut text = String::new();
        for (number, line) in self.lines.iter().enumerate() {
            if !stale.contains(&number) {
                text += &format!("{line}\n");
            }
        }
        for run in runs {
            let listed = self.excuses_for(&run.id);
            let mut written = HashSet::new();
            for finding in all_findings(run).filter(|finding| finding.known) {
                if !listed.cover(finding) && written.insert(finding.key()) {
                    text += &format!(
                        "{} {}:{}\n",
                        as_written(&run.id),
                        finding.check,
                        finding.cause
                    );
                }
            }
        }
        text
    }
}
