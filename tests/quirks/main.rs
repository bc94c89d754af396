//! Tests the judge from outside: every check can fail, harmless differences pass, and the fuzzer
//! finds what the written suite misses.
//!
//! Started with `--adapter QUIRK,...`, this program is an adapter for the client in `client/`, with
//! those quirks. Otherwise it runs the trials, which have the real binary start it in that way.

mod client;
mod faults;
mod harmless;
mod limits;
mod rare;
mod trials;

use std::process::ExitCode;

use client::{Habits, Quirk};

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.as_slice() {
        [flag, names] if flag == "--adapter" => {
            let mut habits = Habits::default();
            names.split(',').for_each(|name| quirk(name)(&mut habits));
            client::serve(&habits);
            ExitCode::SUCCESS
        }
        _ => libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials::all()).exit_code(),
    }
}

fn quirks() -> impl Iterator<Item = (&'static str, Quirk)> {
    let faults = faults::all()
        .into_iter()
        .map(|fault| (fault.name, fault.quirk));
    let rare = rare::FAULTS.iter().map(|fault| (fault.name, fault.quirk));
    let harmless = harmless::GROUPS
        .iter()
        .flat_map(|(_, group)| group.iter().copied());
    let none: (_, Quirk) = ("none", |_| {});
    faults
        .chain(rare)
        .chain(harmless)
        .chain(limits::QUIRKS.iter().copied())
        .chain([none])
}

fn quirk(wanted: &str) -> Quirk {
    quirks()
        .find(|(name, _)| *name == wanted)
        .unwrap_or_else(|| panic!("no quirk is named {wanted}"))
        .1
}
