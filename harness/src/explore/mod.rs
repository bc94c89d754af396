//! Finds the bugs of any program by comparing it with itself.
//!
//! The API can deliver one answer in many ways, and a program must end alike under all of them. Where the API fails,
//! the program must recover or say so. So a clean run is the only expected value that is needed.
//!
//! A [`trial`] says what one [`run`] varies. [`plan`] makes the trials from a clean run and the table in `variations.yaml`.
//! [`compare`] judges a trial's run against the clean one, by its [`conversation`] and its [`output`]. Both are pure.
//! [`search`] drives a [`program`] through the trials and their [`combinations`], and [`under_test`] drives a test that a
//! fixture runs.

mod combinations;
mod compare;
mod conversation;
mod output;
mod plan;
mod program;
mod run;
mod search;
mod trial;
mod under_test;

pub use self::program::{Program, SharedInput, shell_exit_code};
pub use self::search::{Exploration, ExploreError, ExploreOptions};
pub use self::trial::{Trial, calling};
pub use self::under_test::TestExploration;
