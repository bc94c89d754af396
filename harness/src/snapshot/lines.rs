//! Reads a rendered transcript back, as lines.

/// What a line tells of. A heading belongs to the part that it opens.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Request,
    Response,
    Report,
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
