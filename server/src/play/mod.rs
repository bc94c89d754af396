//! Plays a script for one request, and works out everything that the script leaves unsaid.
//!
//! [`mod@locate`] finds the [`place`] to start from: the [`turn`], with the help of [`recognition`], then the
//! [`entry`], then the step. [`constraints`] says what the request rules out or forces. The [`player`] turns steps
//! into blocks until the response must end, with [`calls`] for tools and [`advisor`] for consultations.
//! [`mod@respond`] lets rate limits and scripted [`faults`] have their say, and returns the changes to the state.
//! The response then unfolds as [`events`], and its [`account`] explains it in the transcript.

mod account;
mod additions;
mod advisor;
mod bookmark;
mod branches;
mod branching;
mod caching;
mod caller;
mod calls;
mod captures;
mod citations;
mod compaction;
mod constraints;
mod container;
mod context;
mod cursor;
mod deltas;
mod effects;
mod ending;
mod entry;
pub(crate) mod events;
mod fallback;
mod faults;
mod finish;
mod in_order;
mod interruption;
mod locate;
mod output;
mod place;
mod player;
mod recognition;
mod refusal;
mod rendered;
mod respond;
mod resumption;
mod schema;
mod scripted_usage;
mod server_runs;
mod sticky;
mod stock_answer;
mod stops;
mod text;
mod thinking;
mod toolsets;
mod turn;
mod usage_counter;
mod variation;

pub(crate) use self::account::Account;
pub(crate) use self::caller::Caller;
pub(crate) use self::locate::locate;
pub(crate) use self::place::Place;
pub(crate) use self::respond::{Accepted, Consequences, Failure, Served, respond};
use self::schema::stock_value;
pub use self::stock_answer::shorten_stock_answers;
