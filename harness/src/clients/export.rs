//! Writes an adapter out, as a starting point for a user's own.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::Path;

use super::ClientError;
use super::catalog::Release;

/// Writes the adapter for `name` (or `NAME@VERSION`), its protocol loop and its manifest into `dir`.
///
/// Returns the shell lines that install and run it. Writes nothing if one of the files exists.
pub fn write_adapter(name: &str, dir: &Path) -> Result<String, ClientError> {
    let release = Release::parse(name)?;
    let files: Vec<_> = release
        .sources()
        .into_iter()
        .chain([release.manifest()])
        .collect();
    if let Some(taken) = files
        .iter()
        .map(|file| dir.join(file.name))
        .find(|path| path.symlink_metadata().is_ok())
    {
        return Err(ClientError::WouldOverwrite(taken));
    }
    fs::create_dir_all(dir).map_err(ClientError::at(dir))?;
    for file in files {
        let path = dir.join(file.name);
        let written =
            fs::File::create_new(&path).and_then(|mut new| new.write_all(file.text.as_bytes()));
        written.map_err(ClientError::at(&path))?;
    }
    Ok(instructions(&release, dir))
}

fn instructions(release: &Release, dir: &Path) -> String {
    // With "./" in front, `cd` can't take the folder for an option.
    let mut lines = vec![shell_line([
        OsStr::new("cd"),
        Path::new(".").join(dir).as_os_str(),
    ])];
    let (environment, _) = release.environment_steps(|| false);
    // The first step makes the environment. The rest only fetch uv, which these lines do without.
    lines.extend(
        environment
            .into_iter()
            .take(1)
            .chain([release.install_step(&[], None)])
            .chain(release.build_step())
            .map(shell_line),
    );
    let launch = release.launch(Path::new("."));
    lines.push(format!(
        "mockvisor run -- {}",
        shell_line([launch.program].into_iter().chain(launch.args))
    ));
    lines.join("\n")
}

fn shell_line(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let words: Vec<_> = words
        .into_iter()
        .map(|word| word.as_ref().to_string_lossy().into_owned())
        .collect();
    shlex::try_join(words.iter().map(String::as_str))
        .expect("a path that was written to holds no NUL")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file_names(dir: &Path) -> Vec<String> {
        let entries = fs::read_dir(dir).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    #[test]
    fn an_adapter_comes_with_its_protocol_loop_and_manifest() {
        let parent = tempfile::tempdir().unwrap();
        let dir = parent.path().join("new/adapter");
        write_adapter("anthropic-python", &dir).unwrap();
        assert_eq!(
            file_names(&dir),
            ["anthropic_python.py", "protocol.py", "requirements.txt"]
        );
    }

    #[test]
    fn one_existing_file_stops_all_writing() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("package.json"), "mine").unwrap();
        assert!(matches!(
            write_adapter("ai-sdk", dir.path()),
            Err(ClientError::WouldOverwrite(_))
        ));
        assert_eq!(file_names(dir.path()), ["package.json"]);
        assert_eq!(
            fs::read_to_string(dir.path().join("package.json")).unwrap(),
            "mine"
        );
    }

    #[cfg(unix)]
    #[test]
    fn the_shell_lines_keep_an_awkward_folder_name_as_text() {
        let lines = instructions(
            &Release::parse("anthropic-python").unwrap(),
            Path::new("-my $(adapter)"),
        );
        let expected = [
            "cd './-my $(adapter)'",
            "python3 -m venv venv",
            "venv/bin/python -m pip install -r requirements.txt",
            "mockvisor run -- ./venv/bin/python -E ./anthropic_python.py",
        ];
        assert_eq!(lines, expected.join("\n"));
    }
}
