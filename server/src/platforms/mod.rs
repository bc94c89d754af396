//! The cloud platforms through which the API is also sold.
//!
//! A platform is one row of the [`table`]. [`Target::of`] tells from a request's path and
//! credentials which one it is meant for, and [`translate`] turns it into the Claude API's own form.
//! So the routes, the transcript and the judge know only that form. [`bedrock`] and [`vertex`] have
//! paths and bodies of their own, and Bedrock has its own framing, the [`event_stream`].

mod bedrock;
pub(crate) mod event_stream;
mod features;
mod invocation;
mod model_names;
mod table;
mod target;
mod translate;
mod vertex;

use std::borrow::Cow;

use mockvisor_script::rule_catalog::RuleId;

pub(crate) use self::target::Target;
pub(crate) use self::translate::translate;
use crate::fake::Fake;
use crate::framing::stream::Framing;
use crate::framing::{Reply, sse};
use crate::limits::{
    MAX_AGENTS_BODY_BYTES, MAX_BATCH_BODY_BYTES, MAX_BODY_BYTES, MAX_UPLOAD_BODY_BYTES,
};
use crate::routes::agents;

impl Target<'_> {
    /// The largest body that this route takes.
    pub fn body_limit(&self) -> usize {
        match self.route {
            "/messages/batches" => MAX_BATCH_BODY_BYTES,
            "/files" => MAX_UPLOAD_BODY_BYTES,
            route if agents::is_route(route) => MAX_AGENTS_BODY_BYTES,
            _ => self
                .platform
                .map_or(MAX_BODY_BYTES, |platform| platform.body_bytes),
        }
    }

    /// The fake's settings as they hold on this platform.
    pub fn settings<'f>(&self, fake: &'f Fake) -> Cow<'f, Fake> {
        let mut fake = Cow::Borrowed(fake);
        if self.platform.is_some_and(|platform| platform.retires_later) {
            fake.to_mut().leniency.allowed.push(RuleId::ModelRetired);
        }
        if self.platform.is_some_and(|platform| {
            platform
                .lacks_features
                .contains(&features::COMPUTER_TOOLSET)
        }) {
            fake.to_mut().models = fake.models.without_toolsets();
        }
        fake
    }

    pub fn framing(&self) -> Framing {
        if self.is_invocation_of(&table::BEDROCK) {
            event_stream::EVENT_STREAM
        } else {
            sse::SSE
        }
    }

    /// Puts the Claude API's reply into the platform's form.
    pub fn adapt(&self, reply: &mut Reply) {
        if self.is_invocation_of(&table::BEDROCK) {
            bedrock::adapt(self.route, reply);
        }
    }
}
