//! A trial: what one run varies, and the script that plays it.

use globset::GlobSet;
use mockvisor_script::ScriptFile;
use mockvisor_script::step::Step;
use mockvisor_script::variation::{MOST_VARIATIONS, Variation};
use mockvisor_server::Script;

/// What one run varies.
#[derive(Clone, Debug)]
pub struct Trial {
    /// Such as `thinking@2`, where 2 is the response. The ids of a combination are joined by `+`.
    pub id: String,
    /// What is varied, as a sentence.
    pub about: String,
    pub(super) cause: String,
    pub(super) fix: String,
    /// The evidence that the API does this is too thin to fail a run.
    pub(super) only_warns: bool,
    pub(super) variations: Vec<Variation>,
}

impl Trial {
    pub(super) fn combine(parts: &[&Self]) -> Self {
        let join = |text: fn(&Self) -> &str, separator: &str| {
            let mut texts: Vec<&str> = parts.iter().map(|part| text(part)).collect();
            texts.dedup();
            texts.join(separator)
        };
        let variations = parts.iter().flat_map(|part| part.variations.clone());
        Self {
            id: join(|part| &part.id, "+"),
            about: join(|part| &part.about, " "),
            cause: join(|part| &part.cause, "+"),
            fix: join(|part| &part.fix, " "),
            only_warns: parts.iter().any(|part| part.only_warns),
            variations: variations.take(MOST_VARIATIONS).collect(),
        }
    }

    /// Whether the two can be combined. One response cannot have two faults, two `wire` settings, two server calls or two
    /// variations of one cause.
    pub(super) fn goes_with(&self, other: &Self) -> bool {
        let clash = |one: &Variation, two: &Variation| {
            let is_everywhere = one.response.is_none() || two.response.is_none();
            let share_a_response =
                is_everywhere || (one.entry, one.response) == (two.entry, two.response);
            let both_call = !one.first.is_empty()
                && !two.first.is_empty()
                && self.calls_a_server_tool()
                && other.calls_a_server_tool();
            let are_alike = self.cause == other.cause
                || one.is_fault() && two.is_fault()
                || one.wire.is_some() && two.wire.is_some();
            share_a_response && (are_alike || both_call)
        };
        let clashes = |one| other.variations.iter().any(|two| clash(one, two));
        !self.variations.iter().any(clashes)
    }

    fn calls_a_server_tool(&self) -> bool {
        let is_call = |step: &Step| {
            matches!(
                step,
                Step::Advisor(_) | Step::WebSearch(_) | Step::ServerTool(_)
            )
        };
        self.variations.iter().any(|variation| {
            variation
                .first
                .iter()
                .chain(&variation.pending)
                .any(is_call)
        })
    }

    /// Whether the user may see words that the clean run did not have.
    pub(super) fn adds_text(&self) -> bool {
        let mut steps = self
            .variations
            .iter()
            .flat_map(|variation| &variation.first);
        steps.any(|step| matches!(step, Step::Say(_)))
    }

    /// The same trial with one 529 in place of each broken response, or `None` if it breaks none.
    pub(super) fn with_outage_instead(&self) -> Option<Self> {
        let breaks = self.variations.iter().filter(|one| one.cut.is_some());
        let outage = |broken: &Variation| Variation {
            fail: Some(529),
            cut: None,
            at: Default::default(),
            times: 1,
            ..broken.clone()
        };
        let variations = Vec::from_iter(breaks.map(outage));
        (!variations.is_empty()).then(|| Self {
            cause: "outage".into(),
            variations,
            ..self.clone()
        })
    }

    /// The script that plays this run.
    pub fn script(&self, clean: &Script) -> Script {
        with_variations(clean, self.variations.clone())
    }

    /// With no pattern, every trial is chosen. A pattern matches an id, a variation's name or a cause.
    pub fn is_chosen_by(&self, patterns: &GlobSet) -> bool {
        let name = self.id.split('@').next().unwrap_or_default();
        patterns.is_empty()
            || [&self.id, name, &self.cause]
                .iter()
                .any(|text| patterns.is_match(text))
    }
}

/// Whether a sound program may wait long after this fault before it tries again.
pub(super) fn invites_backoff(fault: &Variation) -> bool {
    fault
        .fail
        .is_some_and(|status| status == 429 || status >= 500)
}

pub(super) fn with_variations(script: &Script, vary: Vec<Variation>) -> Script {
    changed(script, |file| file.vary = vary)
}

/// The script, which also calls these tools at the start of each turn.
pub fn calling(script: &Script, tools: &[String]) -> Script {
    changed(script, |file| file.call_tools.extend_from_slice(tools))
}

fn changed(script: &Script, change: impl FnOnce(&mut ScriptFile)) -> Script {
    let mut file = script.file().clone();
    change(&mut file);
    if file == *script.file() {
        return script.clone();
    }
    // This fails only if `vary` was all that the script had. It then gives stock answers, as the default script does.
    Script::from_file(file).unwrap_or_default()
}
