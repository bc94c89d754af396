//! Finds the scripts that arguments name: files, folders of them, and built-in names.

use std::collections::HashMap;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use mockvisor_script::models::Models;
use mockvisor_script::text::{did_you_mean, printable};
use mockvisor_server::Script;
use walkdir::{DirEntry, WalkDir};

use crate::built_in::{self, Fixture};
use crate::output::log;

/// Where a script comes from.
pub enum Source {
    File(PathBuf),
    BuiltIn(Fixture),
}

impl Source {
    /// The name under which it is served.
    pub fn name(&self) -> String {
        match self {
            Source::File(path) => path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            Source::BuiltIn(fixture) => fixture.name.into(),
        }
    }

    /// The argument that names this script alone.
    pub fn argument(&self) -> String {
        match self {
            Source::File(path) => path.display().to_string(),
            Source::BuiltIn(fixture) => fixture.name.into(),
        }
    }

    /// Reads and compiles it, and prints its warnings.
    pub fn load(&self) -> Result<Script> {
        let script = match self {
            Source::File(path) => Script::load(path)?,
            Source::BuiltIn(fixture) => fixture.script(),
        };
        for warning in script.warnings(&Models::built_in()) {
            log(&format!("warning: {warning}"));
        }
        Ok(script)
    }
}

/// The scripts that the arguments name, in their order, each once.
pub fn find(arguments: &[PathBuf]) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    let mut origins = HashMap::new();
    for argument in arguments {
        for source in expand(argument)? {
            match origins.insert(source.name(), source.argument()) {
                None => sources.push(source),
                Some(other) if other == source.argument() => {}
                Some(other) => bail!(name_clash(&other, &source)),
            }
        }
    }
    Ok(sources)
}

/// Says that a script has the name of an earlier one.
pub fn name_clash(earlier: &str, source: &Source) -> String {
    format!(
        "{earlier} and {} are both named `{}`, since a script's name is its file's stem. Rename one.",
        source.argument(),
        source.name()
    )
}

/// A hint for when several scripts are served, since a client that picks none of them gets stock answers.
pub fn explain_choice(sources: &[Source]) -> Option<String> {
    let [first, _, ..] = sources else {
        return None;
    };
    let count = sources.len();
    let name = first.name();
    Some(printable(&format!(
        "There are {count} scripts, so the bare URL plays none. Pick one with the path /s/{name} or the key mock-{name}."
    )))
}

/// The file itself, or the scripts in a folder and its subfolders, with an error for each entry that
/// cannot be read.
pub fn files_at(path: &Path) -> Vec<Result<PathBuf>> {
    if !path.is_dir() {
        return vec![Ok(path.into())];
    }
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !is_hidden(entry.path());
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(is_visible) {
        match entry {
            Ok(entry) if is_script(&entry) => files.push(Ok(entry.into_path())),
            Ok(_) => {}
            // A lock file may be a link to nowhere, which fails before it can be filtered.
            Err(error) if error.depth() > 0 && error.path().is_some_and(is_hidden) => {}
            Err(error) => files.push(Err(anyhow!("{error}"))),
        }
    }
    files
}

fn expand(argument: &Path) -> Result<Vec<Source>> {
    if argument.exists() {
        let files = files_at(argument);
        if files.is_empty() {
            bail!("{} holds no .yaml, .yml or .json file.", argument.display());
        }
        return files
            .into_iter()
            .map(|file| file.map(Source::File))
            .collect();
    }
    let name = argument.to_string_lossy();
    match built_in::find(&name) {
        Some(fixture) => Ok(vec![Source::BuiltIn(fixture)]),
        None => bail!(
            "there is no file, folder or built-in script `{name}`.{} `mockvisor list` shows the built-in ones.",
            did_you_mean(&name, built_in::all().map(|fixture| fixture.name))
        ),
    }
}

/// Editors keep their lock and swap files under such names.
fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_script(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    entry.file_type().is_file()
        && [".yaml", ".yml", ".json"]
            .iter()
            .any(|ending| name.ends_with(ending))
        && !name.ends_with(".schema.json")
}
