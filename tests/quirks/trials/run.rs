//! Runs the real binary against a client with some quirks.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::client::blocks::{list, text};

/// One run of the binary, in a folder of its own.
pub struct Run {
    pub folder: TempDir,
    pub code: Option<i32>,
    pub output: String,
}

impl Run {
    pub fn new(args: &[&str], quirks: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = mockvisor();
        command
            .current_dir(&folder)
            .args(args)
            .arg("--")
            .arg(std::env::current_exe().unwrap());
        let ended = command.args(["--adapter", quirks]).output().unwrap();
        let output = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into();
        Self {
            folder,
            code: ended.status.code(),
            output,
        }
    }

    pub fn cases(args: &[&str], quirks: &str) -> (Self, Vec<Value>) {
        let run = Self::new(&[&["run", "--json", "report.json"], args].concat(), quirks);
        let cases = list(&run.json("report.json")["cases"]).to_vec();
        (run, cases)
    }

    /// A JSON file that the run wrote.
    pub fn json(&self, name: &str) -> Value {
        let bytes = fs::read(self.folder.path().join(name)).expect(&self.output);
        serde_json::from_slice(&bytes).unwrap()
    }

    fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(&self.folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect()
    }

    pub fn only_file(&self) -> PathBuf {
        let mut files = self.files();
        assert_eq!(
            files.len(),
            1,
            "one fault is reported once\n{}",
            self.output
        );
        files.remove(0)
    }

    pub fn assert_exit(&self, code: i32) {
        assert_eq!(self.code, Some(code), "{}", self.output);
    }

    pub fn assert_findings(&self, cases: &[Value], expected: &[(&str, &str)]) {
        for case in cases {
            let found = list(&case["findings"])
                .iter()
                .map(|one| (text(&one["check"]), text(&one["level"])));
            assert_eq!(
                found.collect::<Vec<_>>(),
                expected,
                "in {}\n{}",
                case["id"],
                self.output
            );
        }
    }
}

pub fn mockvisor() -> Command {
    Command::new(env!("CARGO_BIN_EXE_mockvisor"))
}
