//! Plays a script for one request, and works out everything that the script leaves unsaid.
//!
//! [`place`] finds where to start, and [`constraints`] what the request rules out or forces. The
//! [`player`] turns steps into blocks until the response must end, with [`calls`] for tools and
//! [`advisor`] for consultations. [`mod@respond`] lets rate limits and scripted faults have their say, and
//! returns the changes to the state. The response then unfolds as [`events`].

mod additions;
mod advisor;
mod bookmark;
mod branches;
mod caching;
mod calls;
mod citations;
mod compaction;
mod constraints;
mod container;
mod deltas;
mod entry;
pub(crate) mod events;
mod fallback;
mod finish;
mod in_order;
pub(crate) mod place;
mod player;
mod progress;
mod refusal;
mod rendered;
mod respond;
mod resumption;
mod schema;
mod scripted_usage;
mod sticky;
mod thinking;
mod toolsets;
mod usage_counter;
mod variation;

pub(crate) use self::respond::{Failure, Served, respond};
use self::schema::stock_value;
