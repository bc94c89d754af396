//! The scripts in `fixtures/`, which are embedded.

use include_dir::{Dir, File, include_dir};
use mockvisor_script::document::Document;
use mockvisor_server::Script;

static FIXTURES: Dir = include_dir!("$CARGO_MANIFEST_DIR/$FIXTURES");

/// One built-in script.
#[derive(Clone, Copy)]
pub struct Fixture {
    /// Its folder.
    pub topic: &'static str,
    /// Its file's stem.
    pub name: &'static str,
    /// Its YAML.
    pub text: &'static str,
}

impl Fixture {
    fn of(file: &'static File) -> Option<Self> {
        let path = file.path();
        Some(Self {
            topic: path.parent()?.to_str()?,
            name: path.file_stem()?.to_str()?,
            text: file.contents_utf8()?,
        })
    }

    /// Compiles it.
    pub fn script(&self) -> Script {
        Script::read(Document::new(self.name, self.text))
            .expect("a test loads every built-in script")
    }
}

/// By topic, then by name.
pub fn all() -> impl Iterator<Item = Fixture> {
    FIXTURES.dirs().flat_map(Dir::files).filter_map(Fixture::of)
}

/// The one with this name.
pub fn find(name: &str) -> Option<Fixture> {
    all().find(|fixture| fixture.name == name)
}
