//! What Bedrock and Vertex AI put in a path.

pub(super) const MESSAGES: &str = "/messages";
pub(super) const COUNT_TOKENS: &str = "/messages/count_tokens";

/// A call whose path says what the Claude API takes in the body.
#[derive(Clone, Copy)]
pub(super) struct Invocation<'a> {
    pub route: &'static str,
    /// Percent-encoded.
    pub model: Option<&'a str>,
    /// The path asks for a stream.
    pub streams: bool,
}
