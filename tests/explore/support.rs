//! Runs the real binary on the program, in a folder of its own.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_mockvisor");
const SCRIPT: &str = "
turns:
  - steps: [tool: {name: read, input: {path: notes/today.txt, lines: 20}}, say: Your note from Zürich says to buy milk.]
  - steps: [say: You are welcome. Enjoy the afternoon!]
";

pub struct Folder(tempfile::TempDir);

pub struct Explored {
    pub code: i32,
    /// Its stdout and then its stderr.
    pub text: String,
    /// Null if none was written.
    pub report: Value,
}

impl Folder {
    /// It holds `script.yaml`, and the two prompts that answers.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("script.yaml", SCRIPT);
        folder.write("prompts.txt", "What is in my note?\nThanks.\n");
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn explore(&self, arguments: &[&str], traits: &str) -> Explored {
        let program = std::env::current_exe().unwrap();
        self.explore_command(arguments, &[program.to_str().unwrap(), "--app", traits])
    }

    pub fn explore_command(&self, arguments: &[&str], program: &[&str]) -> Explored {
        let mut command = Command::new(BINARY);
        command
            .args(["explore", "--json", "report.json"])
            .args(arguments)
            .arg("--")
            .args(program);
        self.run(command.stdin(File::open(self.path("prompts.txt")).unwrap()))
    }

    pub fn run(&self, command: &mut Command) -> Explored {
        let _ = std::fs::remove_file(self.path("report.json"));
        let output = command
            .current_dir(self.0.path())
            .env("CALL_LOG", self.path("calls.log"))
            .output()
            .unwrap();
        Explored {
            code: output.status.code().unwrap(),
            text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
            report: serde_json::from_str(&self.read("report.json")).unwrap_or_default(),
        }
    }
}

impl Explored {
    pub fn cases(&self) -> &[Value] {
        self.report["cases"]
            .as_array()
            .unwrap_or_else(|| panic!("{}", self.text))
    }

    /// The key of each failure, sorted.
    pub fn failures(&self) -> Vec<String> {
        let findings = self
            .cases()
            .iter()
            .flat_map(|case| case["findings"].as_array().unwrap());
        let failures =
            findings.filter(|finding| finding["level"] == "must" && finding["known"] != true);
        let key =
            |finding: &Value| format!("{}:{}", finding["check"], finding["cause"]).replace('"', "");
        Vec::from_iter(BTreeSet::from_iter(failures.map(key)))
    }

    #[track_caller]
    pub fn expect(&self, code: i32, words: &[&str]) {
        assert_eq!(self.code, code, "{}", self.text);
        for word in words {
            assert!(self.text.contains(word), "no {word:?} in:\n{}", self.text);
        }
    }
}
