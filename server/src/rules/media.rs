//! Images and documents: where they come from, and whether their bytes are what they claim to be.

use std::fmt::Display;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use imagesize::ImageType;
use regex::bytes::Regex;

use super::{Context, Purpose, Review};
use crate::limits::MB;
use crate::protocol::block::BlockKind;
use crate::protocol::json::Json;
use crate::request::Request;
use crate::rule_catalog::RuleId;

/// Of the base64 text. The vendor's pages have given both figures, so the lower one only notes.
const MAX_IMAGE_BYTES: usize = 10 * MB;
const OLDER_MAX_IMAGE_BYTES: usize = 5 * MB;
const MAX_SIDE: usize = 8000;
/// In a request with more than `MANY_IMAGES`.
const MAX_SIDE_AMONG_MANY: usize = 2000;
const MANY_IMAGES: usize = 20;

/// An image or a document, wherever in a message it is.
pub(super) struct Medium<'a> {
    pub kind: BlockKind,
    pub json: &'a Json<'a>,
    /// Its path in the body.
    pub path: String,
    /// Its path in the API's errors, which names each block's type.
    shown: String,
}

pub(super) fn all<'a>(request: &Request<'a>) -> Vec<Medium<'a>> {
    let mut found = Vec::new();
    for block in &request.history.blocks {
        let inner = block.json.list("content").iter();
        let holds_media = || inner.clone().any(|part| part.get("source").is_some());
        if is_medium(block.kind) || block.kind == BlockKind::ToolResult && holds_media() {
            collect(block.json, block.path(), &block.path(), &mut found);
        }
    }
    found
}

fn is_medium(kind: BlockKind) -> bool {
    matches!(
        kind,
        BlockKind::Image | BlockKind::Document | BlockKind::SearchResult
    )
}

fn collect<'a>(json: &'a Json<'a>, path: String, shown: &str, found: &mut Vec<Medium<'a>>) {
    let name = json.text("type").unwrap_or_default();
    let kind = BlockKind::of(name);
    let shown = format!("{shown}.{name}");
    let (key, inner) = match (kind, json.get("source")) {
        (BlockKind::ToolResult, _) => ("content", json.list("content")),
        (BlockKind::Document, Some(source)) => ("source.content", source.list("content")),
        _ => ("", &[][..]),
    };
    for (index, part) in inner.iter().enumerate() {
        collect(
            part,
            format!("{path}.{key}.{index}"),
            &format!("{shown}.{key}.{index}"),
            found,
        );
    }
    if is_medium(kind) {
        found.push(Medium {
            kind,
            json,
            path,
            shown,
        });
    }
}

pub(super) fn check(request: &Request, media: &[Medium], context: Context, review: &mut Review) {
    let images = media
        .iter()
        .filter(|medium| medium.kind == BlockKind::Image)
        .count();
    let mut pages = 0;
    for medium in media {
        let Some(source) = medium.json.get("source") else {
            continue;
        };
        match (source.text("type"), medium.kind) {
            (Some("base64"), BlockKind::Image) => medium.image(source, images, review),
            (Some("base64"), _) => pages += medium.pdf(source, review),
            (Some("url"), _) if source.text("url").is_some_and(|url| !is_https(url)) => {
                review.refuse(
                    RuleId::MediaUrl,
                    format_args!("{}.source.url", medium.path),
                    "Only HTTPS URLs are supported.",
                );
            }
            (Some("file"), _) => medium.file(source, context.purpose, review),
            _ => {}
        }
    }

    let has_small_window = request.model.is_some_and(|model| model.context <= 200_000);
    let most = if has_small_window { 100 } else { 600 };
    if pages > most {
        review.refuse(
            RuleId::MediaLimit,
            "messages",
            format_args!("A maximum of {most} PDF pages may be provided."),
        );
    } else if pages + images > most {
        review.refuse(
            RuleId::MediaLimit,
            "messages",
            format_args!("Too much media: {pages} document pages + {images} images > {most}"),
        );
    }
}

pub(super) fn is_https(url: &str) -> bool {
    url.get(..8)
        .is_some_and(|scheme| scheme.eq_ignore_ascii_case("https://"))
}

impl Medium<'_> {
    fn refuse(&self, rule: RuleId, problem: impl Display, review: &mut Review) {
        review.refuse(
            rule,
            format_args!("{}.source.data", self.path),
            format_args!("{}.source.base64.data: {problem}", self.shown),
        );
    }

    fn decode(&self, source: &Json, review: &mut Review) -> Option<Vec<u8>> {
        let bytes = STANDARD_PAD_INDIFFERENT.decode(source.text("data")?);
        bytes
            .inspect_err(|_| self.refuse(RuleId::MediaData, "invalid base64 data", review))
            .ok()
    }

    fn image(&self, source: &Json, images_in_request: usize, review: &mut Review) {
        let length = source.text("data").map_or(0, str::len);
        if length > MAX_IMAGE_BYTES {
            let problem = format_args!(
                "image exceeds 10 MB maximum: {length} bytes > {MAX_IMAGE_BYTES} bytes"
            );
            return self.refuse(RuleId::MediaLimit, problem, review);
        } else if length > OLDER_MAX_IMAGE_BYTES {
            review.note(format!(
                "The image at {} is over 5 MB, which the API may refuse.",
                self.path
            ));
        }
        let Some(bytes) = self.decode(source, review) else {
            return;
        };
        if bytes.is_empty() {
            return self.refuse(RuleId::MediaData, "image cannot be empty", review);
        }
        let (Some(found), Ok(size)) = (media_type(&bytes), imagesize::blob_size(&bytes)) else {
            return self.refuse(RuleId::MediaData, "Could not process image", review);
        };
        let longest_side = size.width.max(size.height);
        let too_large = "At least one of the image dimensions exceed max allowed size";
        // A type that is no image's is a fault of the shape.
        let claimed = source.text("media_type").filter(|claimed| {
            matches!(
                *claimed,
                "image/png" | "image/jpeg" | "image/gif" | "image/webp"
            )
        });
        if let Some(claimed) = claimed.filter(|claimed| *claimed != found) {
            let problem = format_args!(
                "The image was specified using the {claimed} media type, but the image appears to be a {found} image"
            );
            self.refuse(RuleId::MediaData, problem, review);
        } else if longest_side > MAX_SIDE {
            self.refuse(
                RuleId::MediaLimit,
                format_args!("{too_large}: {MAX_SIDE} pixels"),
                review,
            );
        } else if longest_side > MAX_SIDE_AMONG_MANY && images_in_request > MANY_IMAGES {
            self.refuse(
                RuleId::MediaLimit,
                format_args!("{too_large} for many-image requests: {MAX_SIDE_AMONG_MANY} pixels"),
                review,
            );
        }
    }

    /// Returns the pages that can be seen without unpacking anything, which may be fewer than it has.
    fn pdf(&self, source: &Json, review: &mut Review) -> usize {
        // Readers look for the header in the first kilobyte.
        static PDF: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s-u)\A.{0,1024}?%PDF-"));
        static OBJECT: LazyLock<Regex> = LazyLock::new(|| pattern("endobj"));
        static PAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)/Type\s*/Page\b"));
        let Some(bytes) = self.decode(source, review) else {
            return 0;
        };
        if bytes.is_empty() {
            self.refuse(RuleId::MediaData, "PDF cannot be empty", review);
        } else if !PDF.is_match(&bytes) || !OBJECT.is_match(&bytes) {
            self.refuse(
                RuleId::MediaData,
                "The PDF specified was not valid.",
                review,
            );
        }
        PAGE.find_iter(&bytes).count()
    }

    fn file(&self, source: &Json, purpose: Purpose, review: &mut Review) {
        let path = format_args!("{}.source.file_id", self.path);
        match source.text("file_id") {
            Some(_) if purpose == Purpose::TokenCount => {
                review.refuse(
                    RuleId::CountTokensFile,
                    path,
                    "File sources are not supported in the token counting endpoint.",
                );
            }
            Some(id) if !id.starts_with("file_") => {
                review.refuse(
                    RuleId::FileId,
                    path,
                    format_args!("{}.source.file.file_id: Invalid file source id", self.shown),
                );
            }
            _ => {}
        }
    }
}

fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match imagesize::image_type(bytes).ok()? {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Gif => Some("image/gif"),
        ImageType::Webp => Some("image/webp"),
        _ => None,
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}
