//! Reads a rendered transcript back, as lines.

/// The section of a transcript that a line is in. A heading belongs to the section that it opens.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Request,
    Response,
    Report,
}

impl Part {
    pub fn name(self) -> &'static str {
        match self {
            Part::Request => "request",
            Part::Response => "response",
            Part::Report => "report",
        }
    }
}

/// The part in which two transcripts first differ, and the first word of the line, such as `max_tokens`.
pub(super) fn first_difference<'a>(stored: &'a str, new: &'a str) -> Option<(Part, &'a str)> {
    let (mut stored, mut new) = (of(stored), of(new));
    let differing = loop {
        match (stored.next(), new.next()) {
            (None, None) => return None,
            (old, new) if old == new => {}
            (old, new) => break [new, old],
        }
    };
    let lines = differing
        .into_iter()
        .flatten()
        .filter(|(_, line)| !line.is_empty());
    // If a request gained or lost a line, the other transcript is already at the response. Blame the request.
    let first = lines.min_by_key(|(part, _)| *part == Part::Response);
    let (part, line) = first.unwrap_or((Part::Request, "count"));
    let mut words = line.split([' ', ':', ',', '+', '(']);
    Some((
        part,
        words.find(|word| !word.is_empty()).unwrap_or_default(),
    ))
}

pub(super) fn of(transcript: &str) -> impl Iterator<Item = (Part, &str)> {
    let mut part = Part::Request;
    transcript.lines().map(move |line| {
        if line.starts_with("response ") {
            part = Part::Response;
        } else if line.starts_with("reported ") {
            part = Part::Report;
        } else if !line.starts_with(' ') {
            part = Part::Request;
        }
        (part, line)
    })
}

/// What a comparison looks at. The fake's notes and its words for an error are there for the reader, and any
/// release may reword them.
pub(super) fn compared(transcript: &str) -> String {
    let mut text = String::new();
    for (part, line) in of(transcript.trim_end()) {
        if part == Part::Response && line.starts_with("  note: ") {
            continue;
        }
        let error_type = line
            .rsplit_once(r#","type":"#)
            .filter(|_| part == Part::Response && line.starts_with("  {"));
        match error_type {
            Some((_, kind)) => text += &format!("  {{\"type\":{kind}"),
            None => text += line,
        }
        text.push('\n');
    }
    text
}
