//! From a platform's name for a model to the Claude API's.

pub(super) fn unchanged(name: &str) -> Option<String> {
    Some(name.into())
}

/// Reads `anthropic.ID`, with any region or ARN before it and any revision, such as `-v1:0`, after.
pub(super) fn from_bedrock(name: &str) -> Option<String> {
    let (_, id) = name.rsplit_once("anthropic.")?;
    let id = id.split([':', ';']).next()?;
    Some(without_revision(id).into())
}

/// Reads `ID`, `ID@DATE` and `ID@default`.
pub(super) fn from_vertex(name: &str) -> Option<String> {
    Some(match name.split_once('@') {
        None => name.into(),
        Some((id, "default" | "latest")) => id.into(),
        Some((id, date)) => format!("{}-{date}", without_revision(id)),
    })
}

fn without_revision(id: &str) -> &str {
    match id.rsplit_once("-v") {
        Some((rest, revision)) if revision.parse::<u8>().is_ok() => rest,
        _ => id,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_name_gives_the_model() {
        let haiku = "claude-haiku-4-5-20251001";
        for (name, id) in [
            ("anthropic.claude-opus-5-5", "claude-opus-5-5"),
            ("us.anthropic.claude-opus-4-6-v1", "claude-opus-4-6"),
            ("global.anthropic.claude-haiku-4-5-20251001-v1:0", haiku),
            ("anthropic.claude-haiku-4-5-20251001-v1:0:200k", haiku),
            (
                "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-haiku-4-5-20251001-v1:0",
                haiku,
            ),
        ] {
            assert_eq!(from_bedrock(name).as_deref(), Some(id));
        }
        assert_eq!(from_bedrock(haiku), None);
        for (name, id) in [
            ("claude-haiku-4-5@20251001", haiku),
            (
                "claude-3-5-sonnet-v2@20241022",
                "claude-3-5-sonnet-20241022",
            ),
            ("claude-sonnet-5@default", "claude-sonnet-5"),
            ("claude-sonnet-5", "claude-sonnet-5"),
        ] {
            assert_eq!(from_vertex(name).as_deref(), Some(id));
        }
    }
}
