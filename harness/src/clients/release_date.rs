//! Finds out when a release came out, so that it can be installed with the dependencies that it had then.
//!
//! Today's dependencies can break an old release, and the client would be blamed for that. Go and Maven need none of
//! this, since a release there names the exact versions that it builds with.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::catalog::{Language, Release};
use super::project::{NPM, Step};

/// The packages of one release are uploaded one after another, in any order.
const GRACE: SignedDuration = SignedDuration::from_hours(24);

impl Release<'_> {
    /// The step that prints the release's date. `uv` is the command that starts uv.
    pub fn date_step(&self, uv: &[&'static str]) -> Option<Step<'static>> {
        let listing =
            "pip compile --quiet --no-deps --format pylock.toml --python venv requirements.txt";
        match self.client.language {
            _ if self.is_default() => None,
            Language::Python => Some(uv.iter().copied().chain(listing.split(' ')).collect()),
            Language::Node => Some(vec![NPM, "view", self.client.package, "time", "--json"]),
            Language::Go | Language::Java => None,
        }
    }

    /// The last moment whose packages belong with this release, from what that step printed.
    pub fn cutoff(&self, printed: &str) -> Option<Timestamp> {
        let released: Timestamp = if self.client.language == Language::Node {
            let times: Value = serde_json::from_str(printed).ok()?;
            times[self.version].as_str()?.parse().ok()?
        } else {
            let name = self.client.package.split('[').next()?;
            let (_, entry) = printed.split_once(&format!("\nname = \"{name}\"\n"))?;
            let (_, rest) = entry
                .split("[[packages]]")
                .next()?
                .split_once("upload-time = ")?;
            rest.split([',', ' ', '\n']).next()?.parse().ok()?
        };
        released.checked_add(GRACE).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cutoff(spec: &str, printed: &str) -> Option<String> {
        let cutoff = Release::parse(spec).unwrap().cutoff(printed);
        cutoff.map(|time| time.to_string())
    }

    #[test]
    fn the_cutoff_is_a_day_after_the_clients_own_package() {
        let listing = "[[packages]]\nname = \"litellm\"\nwheels = [{ upload-time = 2026-04-02T10:00:00Z, size = 1 }]\n\n\
                       [[packages]]\nname = \"tenacity\"\nwheels = [{ upload-time = 2026-11-01T00:00:00Z }]\n";
        assert_eq!(
            cutoff("litellm@1.83.4", listing).unwrap(),
            "2026-04-03T10:00:00Z"
        );
        let times = r#"{"3.0.1": "2026-01-05T08:30:00.000Z", "3.0.2": "2026-02-01T00:00:00.000Z"}"#;
        assert_eq!(
            cutoff("ai-sdk@3.0.1", times).unwrap(),
            "2026-01-06T08:30:00Z"
        );
    }

    #[test]
    fn another_packages_date_is_not_taken() {
        let listing = "[[packages]]\nname = \"litellm\"\nwheels = [{ size = 1 }]\n\n\
                       [[packages]]\nname = \"tenacity\"\nwheels = [{ upload-time = 2026-11-01T00:00:00Z }]\n";
        assert_eq!(cutoff("litellm@1.83.4", listing), None);
    }
}
