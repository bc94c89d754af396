//! The trials. Each has the real binary judge this program, started as an adapter by [`run`].

mod excuses;
mod faults;
mod fuzzing;
mod harmless;
pub mod run;

use libtest_mimic::Trial;

pub fn all() -> Vec<Trial> {
    let groups = [
        harmless::all(),
        excuses::all(),
        fuzzing::all(),
        crate::limits::all(),
        faults::all(),
    ];
    groups.into_iter().flatten().collect()
}

pub fn trial(name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}
