//! In each crate the top-level modules use each other in one direction only.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use walkdir::WalkDir;

type Uses = BTreeMap<String, BTreeSet<String>>;

/// For each top-level module, the names that its code reaches for at the crate's root.
fn uses(source: &Path) -> Uses {
    let mut uses = Uses::new();
    for file in WalkDir::new(source) {
        let file = file.unwrap().into_path();
        if file.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let relative = file.strip_prefix(source).unwrap().with_extension("");
        let mut path: Vec<&str> = relative.iter().map(|part| part.to_str().unwrap()).collect();
        path.pop_if(|last| *last == "mod");
        if matches!(path[..], ["lib" | "main"]) {
            continue;
        }
        let text = std::fs::read_to_string(&file).unwrap();
        uses.entry(path[0].into())
            .or_default()
            .extend(root_names(&text, path.len()));
    }
    uses
}

/// `depth` is how many `super`s lead from the file to the crate's root.
fn root_names(text: &str, depth: usize) -> BTreeSet<String> {
    // Unit tests may drive a module from above.
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: String = code
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    let code = code.replace(&"super::".repeat(depth), "crate::");
    let first_word = |item: &str| -> String {
        item.trim_start()
            .chars()
            .take_while(|c| c.is_alphanumeric() || *c == '_')
            .collect()
    };
    let mut names = BTreeSet::new();
    for after in code.split("crate::").skip(1) {
        match after.strip_prefix('{') {
            Some(group) => {
                names.extend(group.split(';').next().unwrap().split(',').map(first_word))
            }
            None => _ = names.insert(first_word(after)),
        }
    }
    names
}

/// The modules that are left once those which use nothing that is left have been taken away.
fn tangled(mut uses: Uses) -> Uses {
    loop {
        let left: BTreeSet<String> = uses.keys().cloned().collect();
        for (module, used) in &mut uses {
            used.retain(|other| other != module && left.contains(other));
        }
        uses.retain(|_, used| !used.is_empty());
        if uses.len() == left.len() {
            return uses;
        }
    }
}

fn source(folder: &str) -> Uses {
    uses(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))
}

#[test]
fn no_crate_has_a_module_cycle() {
    for folder in ["script/src", "server/src", "harness/src", "src"] {
        let uses = source(folder);
        assert!(uses.len() > 3, "{folder} has no modules");
        assert_eq!(tangled(uses), Uses::new(), "in {folder}");
    }
}

#[test]
fn a_cycle_is_found_however_it_is_spelled() {
    let uses = Uses::from([
        ("a".into(), root_names("use crate::{c, b::Thing};", 1)),
        ("b".into(), root_names("fn f() { super::super::a::g() }", 2)),
        ("c".into(), root_names("// crate::a", 1)),
    ]);
    assert_eq!(Vec::from_iter(tangled(uses).into_keys()), ["a", "b"]);
}

#[test]
fn only_the_http_layer_of_the_fake_locks_reads_a_clock_or_keeps_global_state() {
    const IMPURE: [&str; 10] = [
        "Mutex",
        "RwLock",
        "tokio::",
        "SystemTime",
        "Timestamp::now",
        "Instant::now",
        ".elapsed()",
        "thread_local!",
        "static mut",
        "sync::atomic",
    ];
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = ["script/src", "server/src"]
        .into_iter()
        .flat_map(|source| WalkDir::new(root.join(source)))
        .map(|file| file.unwrap().into_path());
    for file in
        files.filter(|file| file.is_file() && !file.starts_with(root.join("server/src/http")))
    {
        let text = std::fs::read_to_string(&file).unwrap();
        let code: String = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        for word in IMPURE {
            assert!(!code.contains(word), "{} has {word}", file.display());
        }
    }
}
