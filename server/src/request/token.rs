//! The tokens with which a request goes on from a response that stopped.
//!
//! Each holds all that is needed to check and to play that request, so the server keeps nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::history::Block;
use super::{Request, digest};
use crate::protocol::ids::Digest;
use crate::protocol::json::Json;
use crate::seal::{Purpose, Sealer};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum TokenKind {
    /// `resumption.token`, for the same model.
    Resumption,
    /// `resumption.token` after a refusal, for another model.
    Takeover,
    /// `fallback_credit_token`.
    Credit,
}

impl TokenKind {
    pub fn lifetime_ms(self) -> u64 {
        match self {
            Self::Resumption => 24 * 60 * 60_000,
            Self::Takeover | Self::Credit => 5 * 60_000,
        }
    }

    /// Whether a request with this token must repeat the top-level field.
    fn fixes(self, field: &str) -> bool {
        const FREE_ON_RESUMPTION: [&str; 8] = [
            "messages",
            "resumption",
            "max_tokens",
            "stream",
            "server_timeout_minutes",
            "service_tier",
            "thread",
            "cache_control",
        ];
        match self {
            Self::Resumption => !FREE_ON_RESUMPTION.contains(&field),
            // Another model may need other settings, so only what it reads is held (inferred).
            Self::Takeover | Self::Credit => matches!(field, "system" | "tools"),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Token {
    pub kind: TokenKind,
    pub expires_ms: u64,
    /// The model that stopped.
    pub model: String,
    pub fingerprint: Fingerprint,
    pub place: TokenPlace,
    /// How much of the block that was cut the client has been shown.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub shown_bytes: usize,
}

fn is_zero(bytes: &usize) -> bool {
    *bytes == 0
}

/// Where the script goes on.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct TokenPlace {
    pub turn: usize,
    pub program: usize,
    pub next: usize,
    /// A `stop` step that has had its effect, and that the cut block comes past again.
    pub passed_stop: Option<usize>,
}

/// Hashes of what a request with the token must repeat, by the name of the field.
#[derive(Serialize, Deserialize)]
pub(crate) struct Fingerprint(BTreeMap<String, u64>);

impl Fingerprint {
    /// `output` is what the request with the token is to add to these messages.
    pub fn of(kind: TokenKind, request: &Request, output: &[Block]) -> Self {
        let mut hashes = BTreeMap::new();
        for (field, _) in request.body.entries() {
            if kind.fixes(field)
                && let Some(digest) = digest::of_field(request, field)
            {
                hashes.insert(field.to_string(), digest.0 as u64);
            }
        }
        let history = &request.history;
        let messages = if kind == TokenKind::Resumption {
            history
                .blocks
                .iter()
                .chain(output)
                .fold(Digest::default(), digest::with_block)
        } else {
            // Another model may start again, or go on from any part of the refused answer.
            let asked = history.messages.iter().rfind(|message| message.from_user);
            let end = asked.map_or(0, |message| message.blocks.end);
            history.blocks[..end]
                .iter()
                .fold(Digest::default(), digest::with_block)
        };
        hashes.insert("messages".into(), messages.0 as u64);
        Self(hashes)
    }
}

impl Token {
    /// The token as the request spells it, and its path.
    pub fn sent<'a>(body: &'a Json<'a>) -> Option<(&'static str, &'a str)> {
        let resumption = body
            .get("resumption")
            .and_then(|setting| setting.text("token"));
        if let Some(token) = resumption {
            return Some(("resumption.token", token));
        }
        let credit = body.get("fallback_credit_token")?;
        Some((
            "fallback_credit_token",
            credit.as_text().or(credit.text("token"))?,
        ))
    }

    /// `None` if the request has no token, or one that we did not issue for that field.
    pub fn open(body: &Json, sealer: &Sealer) -> Option<Self> {
        let (path, sealed) = Self::sent(body)?;
        let token: Self = serde_json::from_str(&sealer.open(Purpose::Token, sealed)?).ok()?;
        ((token.kind == TokenKind::Credit) == (path == "fallback_credit_token")).then_some(token)
    }

    pub fn seal(&self, sealer: &Sealer, salt: Digest) -> String {
        sealer.seal(Purpose::Token, &serde_json::json!(self).to_string(), salt)
    }

    /// The first field that the request should have repeated, and has not.
    pub fn changed_field(&self, request: &Request) -> Option<String> {
        let Fingerprint(sent) = Fingerprint::of(self.kind, request, &[]);
        let Fingerprint(held) = &self.fingerprint;
        let mut fields = held.keys().chain(sent.keys());
        fields
            .find(|field| held.get(*field) != sent.get(*field))
            .cloned()
    }
}
