//! Loads scripts again when their files change.
//!
//! It reads the files a few times a second. The system's notifications follow a file or folder and
//! not its path, so they miss a folder that is made again, a link that is pointed elsewhere, and
//! many a mounted volume.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use mockvisor_server::Script;

use crate::script_files::{self, Source};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// A pause is at least this many times as long as the scan before it, so a large folder costs little.
const PAUSE_PER_SCAN: u32 = 20;
/// This is over the size limit of a script, so the rest of a longer file cannot matter.
const MAX_COMPARED_BYTES: u64 = 17 << 20;
const LAST_GOOD: &str = "The last good script stays in use.";

/// What became of a file that changed.
pub enum Change {
    /// The script of this name, as it is now.
    Loaded(String, Script),
    /// A line for the log.
    Problem(String),
}

/// Follows the files and folders that `serve` was given.
pub struct Reloader {
    paths: Vec<PathBuf>,
    /// The scan that the served scripts agree with.
    served: Scan,
    latest: Scan,
}

#[derive(Clone, Default, PartialEq)]
struct Scan {
    /// By the script's name.
    files: BTreeMap<String, ScannedFile>,
    /// Why a folder could not be listed, or a name is taken twice.
    problems: Vec<String>,
}

#[derive(Clone, PartialEq)]
struct ScannedFile {
    path: PathBuf,
    /// `None` if the file cannot be read.
    digest: Option<u64>,
}

impl Reloader {
    /// Leaves out built-in names, and pipes, which can be read only once.
    pub fn new(arguments: &[PathBuf]) -> Self {
        let is_followed = |path: &&PathBuf| path.is_file() || path.is_dir();
        let paths: Vec<PathBuf> = arguments.iter().filter(is_followed).cloned().collect();
        let served = Scan::of(&paths);
        Self {
            paths,
            latest: served.clone(),
            served,
        }
    }

    /// Reports each change, and never returns.
    pub async fn run(mut self, mut report: impl FnMut(Change)) {
        let mut pause = SHORTEST_PAUSE;
        while !self.paths.is_empty() {
            tokio::time::sleep(pause).await;
            let looking = tokio::task::spawn_blocking(move || {
                let started = Instant::now();
                let scan = Scan::of(&self.paths);
                let took = started.elapsed();
                let changes = self.advance(scan);
                (self, took, changes)
            });
            let Ok((reloader, took, changes)) = looking.await else {
                report(Change::Problem("error: scripts no longer reload.".into()));
                break;
            };
            self = reloader;
            pause = SHORTEST_PAUSE.max(took * PAUSE_PER_SCAN);
            for change in changes {
                report(change);
            }
        }
        std::future::pending().await
    }

    /// A file is incomplete while it is being saved, so a change counts once two scans agree on it.
    fn advance(&mut self, scan: Scan) -> Vec<Change> {
        let before = std::mem::replace(&mut self.latest, scan);
        let mut changes = Vec::new();
        if before.problems == self.latest.problems {
            for problem in &self.latest.problems {
                if !self.served.problems.contains(problem) {
                    changes.push(Change::Problem(format!("error: {problem}\n{LAST_GOOD}")));
                }
            }
            self.served.problems = before.problems;
        }
        let is_gone = |name: &String| {
            !before.files.contains_key(name) && !self.latest.files.contains_key(name)
        };
        for (name, _) in self.served.files.extract_if(.., |name, _| is_gone(name)) {
            let warning = format!("warning: the file of {name} is gone. {LAST_GOOD}");
            changes.push(Change::Problem(warning));
        }
        for (name, file) in &self.latest.files {
            let is_settled = before.files.get(name) == Some(file);
            if is_settled && self.served.files.get(name) != Some(file) {
                self.served.files.insert(name.clone(), file.clone());
                changes.push(match Script::load(&file.path) {
                    Ok(script) => Change::Loaded(name.clone(), script),
                    Err(error) => Change::Problem(format!("error: {error}\n{LAST_GOOD}")),
                });
            }
        }
        changes
    }
}

impl Scan {
    /// A problem with one file or folder does not keep the others from being followed.
    fn of(paths: &[PathBuf]) -> Self {
        let mut scan = Self::default();
        let existing = paths.iter().filter(|path| path.exists());
        for listed in existing.flat_map(|path| script_files::files_at(path)) {
            match listed {
                Ok(path) => scan.add(path),
                Err(error) => scan.problems.push(error.to_string()),
            }
        }
        scan
    }

    fn add(&mut self, path: PathBuf) {
        let source = Source::File(path.clone());
        match self.files.get(&source.name()) {
            Some(first) if first.path == path => {}
            Some(first) => {
                let clash = script_files::name_clash(&first.path.display().to_string(), &source);
                self.problems.push(clash);
            }
            None => {
                let digest = digest(&path);
                self.files
                    .insert(source.name(), ScannedFile { path, digest });
            }
        }
    }
}

fn digest(path: &Path) -> Option<u64> {
    // Opening a pipe would wait for its writer.
    if !path.is_file() {
        return None;
    }
    let mut bytes = Vec::new();
    let mut start = File::open(path).ok()?.take(MAX_COMPARED_BYTES);
    start.read_to_end(&mut bytes).ok()?;
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    Some(hasher.finish())
}
