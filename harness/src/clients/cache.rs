//! Installs a client and builds its adapter in the cache, once.
//!
//! Each release has a folder with two stamps: one for its packages and one for its adapter. A stamp holds a
//! hash of its stage's input and exists only while that stage is whole, so an interrupted stage is redone.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs, io};

use xxhash_rust::xxh3::xxh3_64;

use super::ClientError;
use super::catalog::Release;
use super::project::Step;
use crate::adapter::Launch;

/// How much of a failed command's output is shown. The cause is nearly always at the end.
const OUTPUT_LINES: usize = 40;

/// Runs a step in the release's folder, and gives what it printed.
type RunStep<'a> = &'a dyn Fn(&Step) -> Result<String, ClientError>;

/// Makes `NAME` or `NAME@VERSION` ready to run, and says how to start its adapter.
///
/// `progress` is told of each slow stage, so it hears nothing when the client is already installed.
pub fn install(spec: &str, progress: &dyn Fn(&str)) -> Result<Launch, ClientError> {
    let release = Release::parse(spec)?;
    let dir = cache_folder()?.join(release.to_string());
    prepare(&release, &dir, progress, &|step| {
        run_step(step, &dir, release.toolchain())
    })?;
    Ok(release.launch(&dir))
}

fn cache_folder() -> Result<PathBuf, ClientError> {
    let chosen = env::var_os("MOCKVISOR_CACHE")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    let folder = chosen
        .or_else(|| Some(dirs::cache_dir()?.join("mockvisor")))
        .ok_or(ClientError::NoCacheFolder)?;
    fs::create_dir_all(&folder).map_err(ClientError::at(&folder))?;
    std::path::absolute(&folder).map_err(ClientError::at(&folder))
}

fn prepare(
    release: &Release,
    dir: &Path,
    progress: &dyn Fn(&str),
    run_step: RunStep,
) -> Result<(), ClientError> {
    let _lock = lock(release, dir, progress)?;
    let (manifest, sources, build) = (release.manifest(), release.sources(), release.build_step());
    let mut wanted = manifest.text.clone();
    if release.date_step(&[]).is_some() {
        wanted += "as of its release";
    }
    let packages = Stamp::new(dir.join("packages.stamp"), &wanted);
    let adapter = Stamp::new(
        dir.join("adapter.stamp"),
        &format!("{}{}{build:?}", sources[0].text, sources[1].text),
    );
    let write_sources = || {
        sources
            .iter()
            .try_for_each(|file| write(&dir.join(file.name), &file.text))
    };

    // A virtual environment's interpreter is a link, which breaks when that Python is removed.
    let program = PathBuf::from(release.launch(dir).program);
    let is_broken = program.is_symlink() && !program.exists();
    if is_broken || !packages.is_current() {
        progress(&format!("Installing {release} into {}", dir.display()));
        packages.remove()?;
        unless_missing(fs::remove_dir_all(dir))
            .and_then(|()| fs::create_dir(dir))
            .map_err(ClientError::at(dir))?;
        write(&dir.join(manifest.name), &manifest.text)?;
        // Go finds what to fetch from the imports.
        write_sources()?;
        install_packages(release, progress, run_step)?;
        packages.write()?;
    }
    if !adapter.is_current() {
        adapter.remove()?;
        write_sources()?;
        if let Some(step) = &build {
            progress(&format!("Building the adapter for {release}"));
            run_step(step).map_err(|error| match (&error, release.age_hint()) {
                (ClientError::CommandFailed { .. }, Some(hint)) => ClientError::TooOld {
                    cause: Box::new(error),
                    hint,
                },
                _ => error,
            })?;
        }
        adapter.write()?;
    }
    Ok(())
}

fn install_packages(
    release: &Release,
    progress: &dyn Fn(&str),
    run_step: RunStep,
) -> Result<(), ClientError> {
    let runtime = release.runtime_step(|step| run_step(step).is_ok());
    let (environment, uv) =
        release.environment_steps(|| run_step(&vec!["uv", "--version"]).is_ok());
    for step in runtime.iter().chain(&environment) {
        run_step(step)?;
    }
    let mut cutoff = None;
    if let Some(step) = release.date_step(&uv) {
        cutoff = release
            .cutoff(&run_step(&step)?)
            .map(|time| time.to_string());
        progress(&match &cutoff {
            Some(cutoff) => format!("Taking its dependencies as of {cutoff}"),
            None => {
                format!("The registry has no date for {release}, so it gets today's dependencies")
            }
        });
    }
    run_step(&release.install_step(&uv, cutoff.as_deref())).map(drop)
}

/// Held until dropped. The file is beside the folder, since the folder may be removed.
fn lock(release: &Release, dir: &Path, progress: &dyn Fn(&str)) -> Result<fs::File, ClientError> {
    let path = dir.with_added_extension("lock");
    let file = fs::File::create(&path).map_err(ClientError::at(&path))?;
    if file.try_lock().is_err() {
        progress(&format!("Waiting for another install of {release}"));
        file.lock().map_err(ClientError::at(&path))?;
    }
    Ok(file)
}

struct Stamp {
    path: PathBuf,
    hash: String,
}

impl Stamp {
    fn new(path: PathBuf, input: &str) -> Self {
        Self {
            path,
            hash: format!("{:016x}", xxh3_64(input.as_bytes())),
        }
    }

    fn is_current(&self) -> bool {
        fs::read_to_string(&self.path).is_ok_and(|hash| hash == self.hash)
    }

    fn write(&self) -> Result<(), ClientError> {
        write(&self.path, &self.hash)
    }

    fn remove(&self) -> Result<(), ClientError> {
        unless_missing(fs::remove_file(&self.path)).map_err(ClientError::at(&self.path))
    }
}

fn write(path: &Path, text: &str) -> Result<(), ClientError> {
    fs::write(path, text).map_err(ClientError::at(path))
}

fn unless_missing(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            Ok(())
        } else {
            Err(error)
        }
    })
}

fn run_step(step: &Step, dir: &Path, toolchain: &'static str) -> Result<String, ClientError> {
    let program = if step[0].contains('/') {
        dir.join(step[0])
    } else {
        step[0].into()
    };
    let mut command = Command::new(&program);
    // GOWORK, because the cache may lie inside someone's Go workspace.
    command
        .args(&step[1..])
        .current_dir(dir)
        .env("GOWORK", "off");
    let output = run(command).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => ClientError::MissingToolchain {
            program: step[0].to_owned(),
            toolchain,
        },
        _ => ClientError::Io {
            path: program,
            error,
        },
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let printed = [output.stdout, output.stderr].concat();
    let printed = String::from_utf8_lossy(&printed);
    let lines: Vec<_> = printed.trim().lines().collect();
    Err(ClientError::CommandFailed {
        command: step.join(" "),
        dir: dir.to_owned(),
        status: output.status,
        output: lines[lines.len().saturating_sub(OUTPUT_LINES)..].join("\n"),
    })
}

/// Every child of the installer is started here.
fn run(mut command: Command) -> io::Result<Output> {
    command.stdin(Stdio::null()).output()
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::sync::mpsc;
    use std::thread;

    use super::*;

    const INSTALL: &str = "go get";
    const BUILD: &str = "go build";

    /// Prepares the Go client with no toolchain, and returns the steps that it asked for.
    fn steps_run(dir: &Path, failing: Option<&str>) -> Vec<String> {
        let steps = RefCell::new(Vec::new());
        let result = prepare(
            &Release::parse("anthropic-go").unwrap(),
            dir,
            &|_| (),
            &|step| {
                let step = step[..2].join(" ");
                let fails = failing == Some(&step);
                steps.borrow_mut().push(step);
                if fails {
                    Err(ClientError::NoCacheFolder)
                } else {
                    Ok(String::new())
                }
            },
        );
        assert_eq!(result.is_err(), failing.is_some());
        steps.into_inner()
    }

    fn empty_cache() -> (tempfile::TempDir, PathBuf) {
        let cache = tempfile::tempdir().unwrap();
        let dir = cache.path().join("anthropic-go@2.19.0");
        (cache, dir)
    }

    #[test]
    fn another_release_is_installed_as_of_its_date() {
        let last_step = |spec: &str| {
            let last = RefCell::new(String::new());
            let run_step = |step: &Step| {
                last.replace(step.join(" "));
                Ok(r#"{"0.120.0": "2026-08-19T22:00:00Z"}"#.into())
            };
            install_packages(&Release::parse(spec).unwrap(), &|_| (), &run_step).unwrap();
            last.into_inner()
        };
        assert!(
            last_step("anthropic-typescript@0.120.0").contains("--before 2026-08-20T22:00:00Z")
        );
        assert!(!last_step("anthropic-typescript").contains("--before"));
    }

    #[test]
    fn a_second_install_runs_nothing() {
        let (_cache, dir) = empty_cache();
        assert_eq!(steps_run(&dir, None), [INSTALL, BUILD]);
        assert_eq!(steps_run(&dir, None), [""; 0]);
    }

    #[test]
    fn changed_sources_are_rebuilt_on_the_same_packages() {
        let (_cache, dir) = empty_cache();
        steps_run(&dir, None);
        fs::write(dir.join("adapter.stamp"), "of older sources").unwrap();
        fs::write(dir.join("protocol.go"), "older").unwrap();
        assert_eq!(steps_run(&dir, None), [BUILD]);
        assert!(
            fs::read_to_string(dir.join("protocol.go"))
                .unwrap()
                .contains("package main")
        );
    }

    #[test]
    fn an_interrupted_install_starts_again_from_nothing() {
        let (_cache, dir) = empty_cache();
        steps_run(&dir, Some(INSTALL));
        fs::write(dir.join("half-downloaded"), "").unwrap();
        assert_eq!(steps_run(&dir, None), [INSTALL, BUILD]);
        assert!(!dir.join("half-downloaded").exists());
    }

    #[test]
    fn an_interrupted_build_keeps_the_packages() {
        let (_cache, dir) = empty_cache();
        steps_run(&dir, Some(BUILD));
        assert_eq!(steps_run(&dir, None), [BUILD]);
    }

    #[test]
    fn a_concurrent_install_waits_and_then_has_nothing_to_do() {
        let (_cache, dir) = empty_cache();
        let release = Release::parse("anthropic-go").unwrap();
        let (waiting, is_waiting) = mpsc::channel();
        let second = || {
            let progress = |news: &str| waiting.send(news.to_owned()).unwrap();
            prepare(&release, &dir, &progress, &|step| {
                panic!("ran {step:?} twice")
            })
            .unwrap();
        };
        thread::scope(|scope| {
            let start_second_midway = |step: &Step| {
                if step[1] == "get" {
                    scope.spawn(second);
                    assert!(is_waiting.recv().unwrap().starts_with("Waiting"));
                }
                Ok(String::new())
            };
            prepare(&release, &dir, &|_| (), &start_second_midway).unwrap();
        });
    }

    #[test]
    fn a_missing_toolchain_is_named_with_its_fix() {
        let error = run_step(
            &vec!["mockvisor-no-such-tool"],
            Path::new("."),
            "Go 1.25 or newer",
        )
        .unwrap_err();
        let message = error.to_string();
        assert!(
            message.contains("`mockvisor-no-such-tool`") && message.contains("Install Go 1.25"),
            "{message}"
        );
    }

    #[cfg(unix)]
    #[test]
    fn a_failed_command_shows_the_end_of_its_output() {
        let step = vec!["sh", "-c", "seq 1000; echo no such version >&2; exit 3"];
        let message = run_step(&step, Path::new("."), "").unwrap_err().to_string();
        assert!(
            message.ends_with("\n1000\nno such version") && !message.contains("\n500\n"),
            "{message}"
        );
    }
}
