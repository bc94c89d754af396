//! Each fault, under the check that must name it, with cases that set it off.

mod foreign;
mod history;
mod loops;
mod parameters;
mod reports;
mod requests;
mod responses;
mod server_blocks;

use crate::client::Quirk;

pub struct Fault {
    pub check: &'static str,
    pub level: &'static str,
    pub name: &'static str,
    /// Ids of cases, separated by spaces. A bare name stands for all its variants.
    pub cases: &'static str,
    pub quirk: Quirk,
    /// The adapter never answers, so the run needs a short `--timeout`.
    pub hangs: bool,
}

#[derive(Default)]
struct Table {
    check: &'static str,
    level: &'static str,
    faults: Vec<Fault>,
}

impl Table {
    /// Names the check for the faults that follow.
    fn must(&mut self, check: &'static str) {
        (self.check, self.level) = (check, "must");
    }

    fn should(&mut self, check: &'static str) {
        (self.check, self.level) = (check, "should");
    }

    fn add(&mut self, name: &'static str, cases: &'static str, quirk: Quirk) {
        self.faults.push(Fault {
            check: self.check,
            level: self.level,
            name,
            cases,
            quirk,
            hangs: false,
        });
    }

    fn add_hanging(&mut self, name: &'static str, cases: &'static str, quirk: Quirk) {
        self.faults.push(Fault {
            check: self.check,
            level: self.level,
            name,
            cases,
            quirk,
            hangs: true,
        });
    }
}

pub fn all() -> Vec<Fault> {
    let mut table = Table::default();
    for fill in [
        requests::fill,
        parameters::fill,
        history::fill,
        server_blocks::fill,
        loops::fill,
        responses::fill,
        reports::fill,
        foreign::fill,
    ] {
        fill(&mut table);
    }
    table.faults
}
