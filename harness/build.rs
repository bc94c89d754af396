//! Tells the compiler where the built-in scripts are.

use std::path::Path;

fn main() {
    // A packaged crate has its own copy in place of the link, and a checkout on Windows may have no links.
    let folder = if Path::new("fixtures").is_dir() {
        "fixtures"
    } else {
        "../fixtures"
    };
    println!("cargo::rustc-env=FIXTURES={folder}");
    // `include_dir!` embeds this folder, and Cargo would not notice a new file in it.
    println!("cargo::rerun-if-changed={folder}");
}
