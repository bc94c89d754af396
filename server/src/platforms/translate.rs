//! Turns a platform's request into the Claude API's, and finds what only the platform refuses.

use std::borrow::Cow;

use axum::http::{HeaderMap, HeaderValue, Method};
use bytes::Bytes;
use mockvisor_script::models::Models;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::text::excerpt;
use percent_encoding::percent_decode_str;

use super::bedrock;
use super::features::ADVISOR;
use super::invocation::{COUNT_TOKENS, MESSAGES};
use super::table::{BEDROCK, Platform};
use super::target::Target;
use crate::protocol::ADVISOR_BETA;
use crate::protocol::json::{self, Json};
use crate::routes::refusal;
use crate::rules::{Review, Violation};

const VERSION: &str = "anthropic-version";
const BETAS: &str = "anthropic-beta";
const FIRST_VERSION: &str = "2023-06-01";

/// Rewrites the headers and the body in place. It leaves a request to the Claude API as it is.
pub(crate) fn translate(
    target: &mut Target,
    method: &Method,
    headers: &mut HeaderMap,
    body: &mut Bytes,
    models: &Models,
) -> Review {
    let mut review = Review::default();
    target.consider(body);
    let Some(platform) = target.platform else {
        return review;
    };
    if let Some(lacking) = platform
        .lacks_routes
        .iter()
        .find(|start| target.route.starts_with(**start))
    {
        let message = format_args!("{} does not offer /v1{lacking}.", platform.name);
        review
            .violations
            .push(Violation::new(RuleId::PlatformRoute, "", message));
    } else if target.route == bedrock::CONVERSE {
        review.violations.push(bedrock::converse_is_not_faked());
    } else if method == Method::POST && [MESSAGES, COUNT_TOKENS].contains(&target.route) {
        let mut translation = Translation {
            target,
            platform,
            headers,
            models,
            review: &mut review,
        };
        match translation.body(body) {
            Ok(translated) => *body = translated.into_boxed_slice().into(),
            Err(violation) => review.violations.push(violation),
        }
    }
    review
}

struct Translation<'a> {
    target: &'a Target<'a>,
    platform: &'static Platform,
    headers: &'a mut HeaderMap,
    models: &'a Models,
    review: &'a mut Review,
}

impl Translation<'_> {
    fn body(&mut self, sent: &[u8]) -> Result<Vec<u8>, Violation> {
        let is_bedrock = self.target.is_invocation_of(&BEDROCK);
        let is_wrapped = is_bedrock && self.target.route == COUNT_TOKENS;
        let sent = if is_wrapped {
            Cow::Owned(bedrock::unwrap_count(sent)?)
        } else {
            Cow::Borrowed(sent)
        };
        let mut body = Json::parse(&sent).map_err(refusal::not_json)?;
        if is_bedrock {
            self.review.violations.extend(bedrock::extra_key(&body));
        }
        if is_wrapped {
            for key in bedrock::UNCOUNTED_KEYS {
                take(&mut body, key);
            }
        }
        if self.platform.signed_for.is_some() {
            take(&mut body, "user_profile_id");
        }
        if self
            .target
            .invocation
            .is_some_and(|invocation| invocation.streams)
        {
            put(&mut body, "stream", Json::Bool(true));
        }
        if self.target.invocation.is_some() {
            self.move_version(&mut body);
            self.move_betas(&mut body);
        }
        self.rename_model(&mut body);
        self.refuse_missing_features(&body);
        Ok(json::to_vec(&body))
    }

    fn move_version(&mut self, body: &mut Json) {
        let key = "anthropic_version";
        let sent = take(body, key);
        let version = match sent.as_ref().and_then(Json::as_text) {
            own if own == self.platform.body_version => Some(FIRST_VERSION),
            other => other,
        };
        match version.map(HeaderValue::from_str) {
            Some(Ok(version)) => _ = self.headers.insert(VERSION, version),
            _ => self.review.violations.push(Violation::new(
                RuleId::VersionMissing,
                key,
                format_args!("{key}: Field required"),
            )),
        }
    }

    fn move_betas(&mut self, body: &mut Json) {
        let key = "anthropic_beta";
        let Some(sent) = take(body, key) else { return };
        let names: Option<Vec<&str>> = match &sent {
            Json::Null => return,
            Json::List(names) => names.iter().map(Json::as_text).collect(),
            _ => None,
        };
        match names.map(|names| HeaderValue::from_str(&names.join(","))) {
            Some(Ok(names)) if names.is_empty() => {}
            Some(Ok(names)) => _ = self.headers.append(BETAS, names),
            _ => self.review.violations.push(Violation::new(
                RuleId::FieldInvalid,
                key,
                format_args!("{key}: Input should be a valid array of beta names"),
            )),
        }
    }

    fn rename_model(&mut self, body: &mut Json) {
        let in_path = self
            .target
            .invocation
            .and_then(|invocation| invocation.model);
        let in_path = in_path.map(|name| percent_decode_str(name).decode_utf8_lossy());
        let Some(sent) = in_path.as_deref().or(body.text("model")) else {
            return;
        };
        let name = (self.platform.model_name)(sent).unwrap_or_else(|| {
            // A deployment's own name is left for the model table, where a user can add it.
            self.review.notes.push(format!(
                "`{}` is not in the form of a model id on {}.",
                excerpt(sent, 200),
                self.platform.name
            ));
            sent.into()
        });
        // The models that still take a temperature are those before 4.7.
        let is_older = self
            .models
            .get(&name)
            .is_some_and(|model| model.temperature);
        let has_new_version = self
            .headers
            .get(VERSION)
            .is_some_and(|version| version != FIRST_VERSION);
        if self.platform.name == BEDROCK.name && is_older && has_new_version {
            self.review.notes.push(format!(
                "The vendor documents that {} takes this API version only for models from 4.7 on.",
                BEDROCK.name
            ));
        }
        put(body, "model", Json::Text(name.into()));
    }

    fn refuse_missing_features(&mut self, body: &Json) {
        let Platform {
            name,
            lacks_features,
            ..
        } = *self.platform;
        let refusals = lacks_features
            .iter()
            .filter_map(|feature| feature.refusal(body, name));
        self.review.violations.extend(refusals);
        let mut betas = self
            .headers
            .get_all(BETAS)
            .iter()
            .filter_map(|value| value.to_str().ok());
        if self.review.violations.is_empty()
            && lacks_features.contains(&ADVISOR)
            && betas.any(|names| names.contains(ADVISOR_BETA))
        {
            self.review.notes.push(format!(
                "{name} has no advisor, and may refuse the beta `{ADVISOR_BETA}`."
            ));
        }
    }
}

fn take<'a>(object: &mut Json<'a>, key: &str) -> Option<Json<'a>> {
    let Json::Object(entries) = object else {
        return None;
    };
    entries
        .extract_if(.., |(name, _)| name == key)
        .last()
        .map(|(_, value)| value)
}

fn put<'a>(object: &mut Json<'a>, key: &'static str, value: Json<'a>) {
    take(object, key);
    if let Json::Object(entries) = object {
        entries.insert(0, (key.into(), value));
    }
}
