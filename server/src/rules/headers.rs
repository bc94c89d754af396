//! The API version and the betas that a request declares, which decide what else it may hold.

use jiff::civil::{Date, date};
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::text::excerpt;

use super::shape::table::{Beta, TABLE};
use super::{Context, Review, Violation};
use crate::request::Request;

/// The fake answers as the API did on this day. It never reads the calendar.
pub const KNOWLEDGE_DATE: Date = date(2026, 12, 26);
/// A beta is often dated some weeks before it is public, so one from after this day may be real.
const RECENT: Date = date(2026, 9, 26);

const OLD_VERSION: &str = "2023-06-01";
const NEW_VERSION: &str = "2026-10-21";
const WITHDRAWN_VERSION: &str = "2023-01-01";

/// The beta that is refused in a request which cannot run code.
pub(super) const SKILLS_BETA: &str = "skills-2025-10-02";
/// The beta that is refused beside a toolset.
pub(super) const STREAMING_BETA: &str = "fine-grained-tool-streaming-2025-05-14";
/// Neither admits a key, so nothing is lost without them.
const NOT_FOR_EVERY_REQUEST: [&str; 2] = [SKILLS_BETA, STREAMING_BETA];

#[derive(Default)]
pub(super) struct Declared<'a> {
    /// `None` if it is not known, or is newer than the fake.
    version: Option<&'a str>,
    newer_version: Option<&'a str>,
    /// With those that they include. `None` if a recorder stripped them.
    betas: Option<Vec<&'a str>>,
    /// Betas that may add what the table of shapes lacks.
    undescribed_betas: Vec<&'a str>,
}

pub(super) fn check<'a>(
    request: &Request<'a>,
    context: Context<'a>,
    review: &mut Review,
) -> Declared<'a> {
    let mut declared = Declared::default();
    let mut refuse_version = |version: &str, problem: &str| {
        let message = format_args!("anthropic-version: {:?} {problem}", excerpt(version, 100));
        review.refuse(RuleId::VersionInvalid, "", message);
    };
    match context.version {
        None | Some(OLD_VERSION | NEW_VERSION) => declared.version = context.version,
        Some(WITHDRAWN_VERSION) => {
            refuse_version(WITHDRAWN_VERSION, "not allowed for this endpoint")
        }
        Some(version)
            if date_of(version)
                .is_some_and(|(name, day)| name.is_empty() && day > KNOWLEDGE_DATE) =>
        {
            review.note(format!(
                "The API version {version} is newer than Mockvisor, so unknown keys and types pass."
            ));
            declared.newer_version = Some(version);
        }
        Some(version) => refuse_version(version, "is not a valid version"),
    }

    let mut betas = Vec::new();
    let mut unknown = Vec::new();
    for name in request.beta_names() {
        betas.push(name);
        match TABLE.betas.get(name) {
            Some(Beta::Described) => {}
            Some(Beta::Includes(other)) => betas.push(other),
            Some(Beta::Undescribed) => declared.undescribed_betas.push(name),
            None if date_of(name).is_some_and(|(_, day)| day > RECENT) => {
                let shown = excerpt(name, 100);
                review.note(format!("The beta `{shown}` may be newer than Mockvisor, so unknown keys and types pass."));
                declared.undescribed_betas.push(name);
            }
            None => unknown.push(name),
        }
    }
    if !unknown.is_empty() {
        review.add_unknown(
            Violation::new(RuleId::BetaUnknown, "", unexpected_betas(&unknown)),
            None,
        );
    }
    declared.betas = Some(betas).filter(|_| !context.fake.leniency.assumes_betas);
    declared
}

/// An `anthropic-beta` header that admits every feature, for a recording whose own was stripped.
pub fn every_beta() -> String {
    let described = TABLE.betas.iter().filter(|(name, beta)| {
        matches!(beta, Beta::Described) && !NOT_FOR_EVERY_REQUEST.contains(&name.as_str())
    });
    described
        .map(|(name, _)| name.as_str())
        .collect::<Vec<_>>()
        .join(",")
}

pub(super) fn unexpected_betas(names: &[&str]) -> String {
    format!(
        "Unexpected value(s) `{}` for the `anthropic-beta` header. Please consult our documentation at \
         platform.claude.com/docs or try again without the header.",
        excerpt(&names.join("`, `"), 1000)
    )
}

/// Divides a name such as `files-api-2025-04-14` into what comes before its date, and the date.
fn date_of(name: &str) -> Option<(&str, Date)> {
    ["2025-04-14".len(), "20250414".len()]
        .into_iter()
        .find_map(|length| {
            let (family, day) = name.split_at_checked(name.len().checked_sub(length)?)?;
            Some((family, day.parse().ok()?))
        })
}

impl Declared<'_> {
    /// Where the betas are not known, each gets the benefit of the doubt.
    pub fn has(&self, beta: &str) -> bool {
        self.betas
            .as_ref()
            .is_none_or(|betas| betas.contains(&beta))
    }

    pub fn has_any(&self, betas: &[String]) -> bool {
        betas.iter().any(|beta| self.has(beta))
    }

    /// Whether the request surely has a beta of this family, such as `mcp-client-`, but for `except`.
    pub fn surely_has_other(&self, family: &str, except: &str) -> bool {
        let mut betas = self.betas.iter().flatten();
        !self.has(except) && betas.any(|beta| beta.starts_with(family))
    }

    /// Whether a key that only one version has, if so, is in the request's version.
    pub fn admits_key(&self, only_in: Option<&str>) -> bool {
        only_in
            .zip(self.version)
            .is_none_or(|(only_in, version)| only_in == version)
    }

    pub fn is_new_version(&self) -> bool {
        self.version == Some(NEW_VERSION)
    }

    /// A version or beta in the request that may add keys and types which the fake does not know.
    pub fn newer_than_the_fake(&self) -> Option<&str> {
        self.newer_version
            .or(self.undescribed_betas.first().copied())
    }

    /// A version or beta in the request that may have taken the place of these betas.
    pub fn successor_of(&self, betas: &[String]) -> Option<&str> {
        fn family(name: &str) -> Option<&str> {
            date_of(name).map(|(family, _)| family)
        }
        let succeeds = |newer: &&str| betas.iter().any(|beta| family(beta) == family(newer));
        self.newer_version
            .or_else(|| self.undescribed_betas.iter().copied().find(succeeds))
    }
}
