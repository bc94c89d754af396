//! Tells Cargo what the binary embeds.

fn main() {
    // `include_dir!` embeds this folder, and Cargo would not notice a new file in it.
    println!("cargo::rerun-if-changed=fixtures");
}
