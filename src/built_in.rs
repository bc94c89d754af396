//! The scripts in `fixtures/`, which are embedded in the binary.

use include_dir::{Dir, File, include_dir};
use mockvisor_server::Script;
use mockvisor_server::internal::Document;

static FIXTURES: Dir = include_dir!("$CARGO_MANIFEST_DIR/fixtures");

#[derive(Clone, Copy)]
pub struct Fixture {
    pub topic: &'static str,
    pub name: &'static str,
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

    pub fn script(&self) -> Script {
        Script::read(Document::new(self.name, self.text))
            .expect("a test loads every built-in script")
    }
}

/// By topic, then by name.
pub fn all() -> impl Iterator<Item = Fixture> {
    FIXTURES.dirs().flat_map(Dir::files).filter_map(Fixture::of)
}

pub fn find(name: &str) -> Option<Fixture> {
    all().find(|fixture| fixture.name == name)
}
