//! Reads a `multipart/form-data` body in place, so that an upload is never copied.

use memchr::memmem;

pub(super) struct Part<'a> {
    pub name: String,
    pub filename: Option<String>,
    pub content_type: Option<String>,
    pub content: &'a [u8],
}

/// An upload has two parts at most, so the others are not worth reading.
const MOST_PARTS: usize = 100;

/// `None` if the body is not what its content type says.
pub(super) fn parts<'a>(content_type: &str, body: &'a [u8]) -> Option<Vec<Part<'a>>> {
    let delimiter = format!("\r\n--{}", parameter(content_type, "boundary")?);
    let first = &delimiter.as_bytes()["\r\n".len()..];
    let mut rest = &body[memmem::find(body, first)? + first.len()..];
    let mut parts = Vec::new();
    while !rest.starts_with(b"--") && parts.len() < MOST_PARTS {
        let end = memmem::find(rest, delimiter.as_bytes())?;
        parts.push(part(rest[..end].strip_prefix(b"\r\n")?)?);
        rest = &rest[end + delimiter.len()..];
    }
    Some(parts)
}

fn part(bytes: &[u8]) -> Option<Part<'_>> {
    const MOST_HEADER_BYTES: usize = 16 * 1024;
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let head = &bytes[..bytes.len().min(MOST_HEADER_BYTES)];
    let httparse::Status::Complete((length, headers)) =
        httparse::parse_headers(head, &mut headers).ok()?
    else {
        return None;
    };
    let header = |name: &str| {
        let found = headers
            .iter()
            .find(|header| header.name.eq_ignore_ascii_case(name))?;
        Some(String::from_utf8_lossy(found.value).into_owned())
    };
    let disposition = header("content-disposition")?;
    Some(Part {
        name: parameter(&disposition, "name")?,
        filename: parameter(&disposition, "filename"),
        content_type: header("content-type"),
        content: &bytes[length..],
    })
}

/// The value of `; name=value` or `; name="value"` in a header.
fn parameter(header: &str, wanted: &str) -> Option<String> {
    static PARAMETER: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r#";\s*([^\s=;]+)=(?:"((?:[^"\\]|\\.)*)"|([^\s;]*))"#)
            .expect("the pattern is valid")
    });
    let found = PARAMETER
        .captures_iter(header)
        .find(|found| found[1].eq_ignore_ascii_case(wanted))?;
    Some(
        found
            .get(2)
            .or(found.get(3))?
            .as_str()
            .replace("\\\"", "\""),
    )
}
