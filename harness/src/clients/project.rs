//! An adapter as a small project in its language: the files, and the commands that install, build and start it.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::Path;

use include_dir::{Dir, include_dir};
use serde_json::{Map, json};

use super::catalog::{Language, Release};
use crate::adapter::Launch;

static ADAPTERS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/adapters");

const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const VENV_PYTHON: &str = if cfg!(windows) {
    "venv/Scripts/python.exe"
} else {
    "venv/bin/python"
};
pub(super) const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };
const MAVEN: &str = if cfg!(windows) { "mvn.cmd" } else { "mvn" };
const CLASSPATH_SEPARATOR: &str = if cfg!(windows) { ";" } else { ":" };
const ESBUILD_VERSION: &str = "0.28.2";
/// Where a client gets a Node.js of its own, if the system's is too old for it.
const OWN_NODE: &str = if cfg!(windows) {
    "node/node.exe"
} else {
    "node/bin/node"
};

/// A program and its arguments, run in the project's folder.
pub(super) type Step<'a> = Vec<&'a str>;

pub(super) struct File {
    pub name: &'static str,
    pub text: String,
}

impl Release<'_> {
    /// The adapter and its protocol loop.
    pub fn sources(&self) -> [File; 2] {
        let (folder, protocol) = match self.client.language {
            Language::Python => ("python", "protocol.py"),
            Language::Node => ("node", "protocol.ts"),
            Language::Go => ("go", "protocol.go"),
            Language::Java => ("java", "Protocol.java"),
        };
        [self.client.source, protocol].map(|name| {
            let file = ADAPTERS.get_file(format!("{folder}/{name}"));
            let text = file
                .and_then(|file| file.contents_utf8())
                .expect("the catalog names embedded files");
            let text = match self.client.language {
                Language::Go => {
                    text.replace(&format!("{}/v2", self.client.package), &self.go_module())
                }
                _ => text.to_owned(),
            };
            File { name, text }
        })
    }

    /// From version 2 on, a Go module's path ends in its major version.
    fn go_module(&self) -> String {
        match self.major() {
            0 | 1 => self.client.package.to_owned(),
            major => format!("{}/v{major}", self.client.package),
        }
    }

    /// The file that tells the package manager what to install.
    pub fn manifest(&self) -> File {
        let (name, text) = match self.client.language {
            Language::Python => ("requirements.txt", self.requirements()),
            Language::Node => ("package.json", self.package_json()),
            Language::Go => (
                "go.mod",
                format!(
                    "module adapter\n\ngo 1.23\n\nrequire {} v{}\n",
                    self.go_module(),
                    self.version
                ),
            ),
            Language::Java => ("pom.xml", self.pom()),
        };
        File { name, text }
    }

    fn requirements(&self) -> String {
        let line = |(name, version)| match version {
            Some(version) => format!("{name}=={version}\n"),
            None => format!("{name}\n"),
        };
        self.packages().into_iter().map(line).collect()
    }

    fn package_json(&self) -> String {
        let mut dependencies = Map::new();
        for (name, version) in self.packages() {
            dependencies.insert(name.to_owned(), version.as_deref().unwrap_or("*").into());
        }
        // Another release gets the esbuild of its day, like every other package.
        let esbuild = if self.is_default() {
            ESBUILD_VERSION
        } else {
            "*"
        };
        dependencies.insert("esbuild".to_owned(), esbuild.into());
        let build = format!(
            "esbuild {} --bundle --packages=external --platform=node --format=esm --outfile=adapter.js",
            self.client.source
        );
        let manifest = json!({"private": true, "type": "module", "scripts": {"build": build}, "dependencies": dependencies});
        format!("{manifest:#}\n")
    }

    fn pom(&self) -> String {
        let (artifact, version) = (self.client.package, self.version);
        format!(
            r#"<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mockvisor</groupId>
  <artifactId>adapter</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>com.anthropic</groupId>
      <artifactId>{artifact}</artifactId>
      <version>{version}</version>
    </dependency>
  </dependencies>
</project>
"#
        )
    }

    /// Makes a Python client's virtual environment. Also gives the command that starts uv there, if uv is to be used.
    pub fn environment_steps(
        &self,
        has_uv: impl FnOnce() -> bool,
    ) -> (Vec<Step<'static>>, Step<'static>) {
        if self.client.language != Language::Python {
            return (Vec::new(), Vec::new());
        }
        if has_uv() {
            let create = vec!["uv", "venv", "--no-project", "--python", ">=3.10", "venv"];
            return (vec![create], vec!["uv"]);
        }
        let create = vec![PYTHON, "-m", "venv", "venv"];
        if self.is_default() {
            return (vec![create], Vec::new());
        }
        // Only uv can tell a release's date.
        let get_uv = vec![VENV_PYTHON, "-m", "pip", "install", "uv"];
        (vec![create, get_uv], vec![VENV_PYTHON, "-m", "uv"])
    }

    /// Installs the manifest's packages, and none that came out after `cutoff`. With no `uv` command, pip does it.
    pub fn install_step<'a>(&self, uv: &[&'a str], cutoff: Option<&'a str>) -> Step<'a> {
        let (mut step, words, cutoff_flag) = match self.client.language {
            Language::Python if uv.is_empty() => (
                vec![VENV_PYTHON],
                "-m pip install -r requirements.txt",
                None,
            ),
            // Without bytecode, the first start of a large client could pass for a hang.
            Language::Python => (
                uv.to_vec(),
                "pip install --python venv --compile-bytecode -r requirements.txt",
                Some("--exclude-newer"),
            ),
            Language::Node => (
                vec![NPM],
                "install --ignore-scripts --no-audit --no-fund",
                Some("--before"),
            ),
            Language::Go => (vec!["go"], "get .", None),
            Language::Java => (
                vec![MAVEN],
                "--batch-mode --quiet dependency:copy-dependencies -DoutputDirectory=lib",
                None,
            ),
        };
        step.extend(words.split(' '));
        if let Some((flag, cutoff)) = cutoff_flag.zip(cutoff) {
            step.extend([flag, cutoff]);
        }
        // Where a release's peers clash with the newest companions, npm gives up without looking further back.
        if self.client.language == Language::Node && !self.is_default() {
            step.push("--legacy-peer-deps");
        }
        step
    }

    /// Gets a Node.js that is new enough, if the system's is not. `succeeds` tries a step.
    pub fn runtime_step(&self, succeeds: impl FnOnce(&Step) -> bool) -> Option<Step<'static>> {
        let is_22 = vec![
            "node",
            "-e",
            "process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)",
        ];
        let install =
            "micromamba create --yes --quiet --prefix ./node --channel conda-forge nodejs=22";
        (self.needs_node_22() && !succeeds(&is_22)).then(|| install.split(' ').collect())
    }

    /// Has to run again whenever the sources change.
    pub fn build_step(&self) -> Option<Step<'static>> {
        match self.client.language {
            Language::Python => None,
            Language::Node => Some(vec![NPM, "run", "build"]),
            Language::Go => Some(vec!["go", "build", "-mod=mod", "-buildvcs=false"]),
            Language::Java => Some(vec![
                "javac",
                "-cp",
                "lib/*",
                "-d",
                "classes",
                self.client.source,
                "Protocol.java",
            ]),
        }
    }

    /// Starts the adapter that was built in `dir`.
    pub fn launch(&self, dir: &Path) -> Launch {
        let inside = |name: &str| dir.join(name).into_os_string();
        let (program, args) = match self.client.language {
            // -E, so that PYTHONPATH can't put another version of the client first.
            Language::Python => (
                inside(VENV_PYTHON),
                vec!["-E".into(), inside(self.client.source)],
            ),
            Language::Node if dir.join(OWN_NODE).exists() => {
                (inside(OWN_NODE), vec![inside("adapter.js")])
            }
            Language::Node => ("node".into(), vec![inside("adapter.js")]),
            Language::Go => (inside(&format!("adapter{EXE_SUFFIX}")), vec![]),
            Language::Java => {
                let classpath =
                    [inside("classes"), inside("lib/*")].join(CLASSPATH_SEPARATOR.as_ref());
                let main_class = self.client.source.trim_end_matches(".java");
                // A run is too short for the optimising compiler to pay for itself.
                let args = [
                    "-XX:TieredStopAtLevel=1".into(),
                    "-cp".into(),
                    classpath,
                    main_class.into(),
                ];
                ("java".into(), args.into())
            }
        };
        let env = self
            .client
            .env
            .iter()
            .map(|&(name, value)| (OsString::from(name), value.into()))
            .collect();
        Launch {
            program,
            args,
            env,
            hint: self.age_hint().or(Some(format!(
                "Remove {} to have it installed afresh, or write the adapter out with `mockvisor adapter {self}` and adapt it.",
                dir.display()
            ))),
        }
    }

    /// What to install when one of the steps' programs is missing.
    pub fn toolchain(&self) -> &'static str {
        match self.client.language {
            Language::Python => "uv, or Python 3.10 or newer",
            Language::Node if self.needs_node_22() => {
                "Node.js 22 or newer with npm, or beside an older one micromamba, which fetches 22"
            }
            Language::Node => "Node.js 20 or newer, with npm",
            Language::Go => "Go 1.25 or newer",
            Language::Java => "Maven and a JDK, 17 or newer",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clients::names;

    #[test]
    fn every_adapter_greets_with_its_catalog_name() {
        for name in names() {
            let [adapter, _protocol] = Release::parse(name).unwrap().sources();
            assert!(
                adapter.text.contains(&format!("\"{name}\"")),
                "{}",
                adapter.name
            );
        }
    }

    #[test]
    fn every_manifest_asks_for_the_version_given() {
        for name in names() {
            let manifest = Release::parse(&format!("{name}@7.8.9")).unwrap().manifest();
            assert!(manifest.text.contains("7.8.9"), "{}", manifest.text);
        }
    }

    #[test]
    fn go_imports_follow_the_major_version() {
        for (version, path) in [
            ("1.50.0", "anthropic-sdk-go"),
            ("3.0.0", "anthropic-sdk-go/v3"),
        ] {
            let spec = format!("anthropic-go@{version}");
            let release = Release::parse(&spec).unwrap();
            assert!(
                release
                    .manifest()
                    .text
                    .contains(&format!("{path} v{version}\n"))
            );
            assert!(
                release.sources()[0]
                    .text
                    .contains(&format!("{path}/option\""))
            );
        }
    }
}
