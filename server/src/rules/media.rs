//! Images and documents: where they come from, and whether their bytes are what they claim to be.

use std::fmt::Display;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use imagesize::ImageType;
use mockvisor_script::models::Model;
use mockvisor_script::rule_catalog::RuleId;
use regex::bytes::Regex;
use serde_json::json;

use super::{Context, Purpose, Review, Violation, image_size};
use crate::limits::MB;
use crate::protocol::block::BlockKind;
use crate::protocol::json::Json;
use crate::request::Request;

/// Of the base64 text. The vendor's pages have given both figures, so the lower one only notes.
const MAX_IMAGE_BYTES: usize = 10 * MB;
const OLDER_MAX_IMAGE_BYTES: usize = 5 * MB;
const MAX_SIDE: usize = 8000;
/// In a request with more than `MANY_IMAGES`.
const MAX_SIDE_AMONG_MANY: usize = 2000;
const MANY_IMAGES: usize = 20;
/// From a block to its bytes.
const DATA: &str = ".source.data";

/// An image or a document, wherever in a message it is.
pub(super) struct Medium<'a> {
    pub kind: BlockKind,
    pub json: &'a Json<'a>,
    /// Its path in the body.
    pub path: String,
    /// Its path in the API's errors, which names each block's type.
    shown: String,
    /// It answers a call to a toolset, whose images the API never scales down.
    is_screenshot: bool,
}

pub(super) fn all<'a>(request: &Request<'a>) -> Vec<Medium<'a>> {
    let mut found = Vec::new();
    for block in &request.history.blocks {
        let inner = block.json.list("content").iter();
        let holds_media = || inner.clone().any(|part| part.get("source").is_some());
        if is_medium(block.kind) || block.kind == BlockKind::ToolResult && holds_media() {
            let start = found.len();
            collect(block.json, block.path(), &block.path(), &mut found);
            for medium in &mut found[start..] {
                medium.is_screenshot = block.json.get("toolset_name").is_some();
            }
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
            is_screenshot: false,
        });
    }
}

pub(super) fn check(request: &Request, media: &[Medium], context: Context, review: &mut Review) {
    let images = media
        .iter()
        .filter(|medium| medium.kind == BlockKind::Image)
        .count();
    let fallbacks = request.body.list("fallbacks").iter();
    let fallbacks = fallbacks.filter_map(|entry| context.fake.models.get(entry.text("model")?));
    let least_sharp = request
        .model
        .into_iter()
        .chain(fallbacks)
        .min_by_key(|model| model.high_resolution);
    let first_violation = review.violations.len();
    let mut pages = 0;
    for medium in media {
        medium.refuse_if_empty(review);
        let Some(source) = medium.json.get("source") else {
            continue;
        };
        match (source.text("type"), medium.kind) {
            (Some("base64"), BlockKind::Image) => medium.image(source, images, least_sharp, review),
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

    name_all_alike(&mut review.violations[first_violation..]);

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

/// The details of an error list every block that has the same fault.
fn name_all_alike(violations: &mut [Violation]) {
    let blocks: Vec<_> = violations
        .iter()
        .map(|violation| {
            (
                violation.details.clone(),
                violation.path.trim_end_matches(DATA).to_owned(),
            )
        })
        .collect();
    for details in violations
        .iter_mut()
        .filter_map(|violation| violation.details.as_mut())
    {
        let alike = blocks
            .iter()
            .filter(|(other, _)| other.as_ref() == Some(&*details));
        details["paths"] = alike.map(|(_, path)| path.as_str()).collect();
    }
}

pub(super) fn is_https(url: &str) -> bool {
    url.get(..8)
        .is_some_and(|scheme| scheme.eq_ignore_ascii_case("https://"))
}

impl Medium<'_> {
    /// `key` is what follows the source's type in the path that the API's message has.
    fn violation(&self, rule: RuleId, key: &str, problem: impl Display) -> Violation {
        let message = format_args!("{}.source.base64{key}: {problem}", self.shown);
        Violation::new(rule, format_args!("{}{DATA}", self.path), message)
    }

    fn unreadable(&self, problem: &str) -> Violation {
        self.violation(RuleId::MediaData, ".data", problem)
            .with_code("media_processing_failed")
    }

    fn too_large(&self, scope: &str, most: usize) -> Violation {
        let problem = format_args!(
            "At least one of the image dimensions exceed max allowed size{scope}: {most} pixels"
        );
        let details =
            json!({ "error_code": "image_dimensions_too_large", "max_side_length_pixels": most });
        self.violation(RuleId::MediaLimit, ".data", problem)
            .with_details(details)
    }

    fn refuse_if_empty(&self, review: &mut Review) {
        let content = self
            .json
            .get("source")
            .and_then(|source| source.get("content"));
        if content.is_some_and(|content| {
            content.is_empty_text() || matches!(content, Json::List(parts) if parts.is_empty())
        }) {
            let message = format_args!(
                "{}.source.content: document content cannot be empty",
                self.shown
            );
            review.refuse(
                RuleId::SourceEmpty,
                format_args!("{}.source.content", self.path),
                message,
            );
        }
        let mut passages = self.json.list("content").iter();
        if let Some(index) =
            passages.position(|passage| passage.get("text").is_some_and(Json::is_empty_text))
        {
            let message = format_args!(
                "{}.content.{index}: text content blocks must be non-empty",
                self.shown
            );
            review.refuse(
                RuleId::SourceEmpty,
                format_args!("{}.content.{index}", self.path),
                message,
            );
        }
    }

    fn decode(&self, source: &Json, review: &mut Review) -> Option<Vec<u8>> {
        let bytes = STANDARD_PAD_INDIFFERENT.decode(source.text("data")?);
        bytes
            .inspect_err(|_| {
                review.add(self.violation(RuleId::MediaData, "", "invalid base64 data"))
            })
            .ok()
    }

    fn image(
        &self,
        source: &Json,
        images_in_request: usize,
        model: Option<&Model>,
        review: &mut Review,
    ) {
        let length = source.text("data").map_or(0, str::len);
        if length > MAX_IMAGE_BYTES {
            let problem = format_args!(
                "image exceeds 10 MB maximum: {length} bytes > {MAX_IMAGE_BYTES} bytes"
            );
            return review.add(self.violation(RuleId::MediaLimit, "", problem));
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
            return review.add(self.violation(RuleId::MediaData, "", "image cannot be empty"));
        }
        let (Some(found), Ok(size)) = (media_type(&bytes), imagesize::blob_size(&bytes)) else {
            return review.add(self.unreadable("Could not process image"));
        };
        let longest_side = size.width.max(size.height);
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
            review.add(self.violation(RuleId::MediaData, ".data", problem));
        } else if longest_side > MAX_SIDE {
            review.add(self.too_large("", MAX_SIDE));
        } else if longest_side > MAX_SIDE_AMONG_MANY && images_in_request > MANY_IMAGES {
            review.add(self.too_large(" for many-image requests", MAX_SIDE_AMONG_MANY));
        } else if let Some(model) = model {
            self.must_fit(size.width, size.height, model, review);
        }
    }

    /// An image that may not be scaled down must fit the model as it is.
    fn must_fit(&self, width: usize, height: usize, model: &Model, review: &mut Review) {
        let setting = self
            .json
            .get("transformations")
            .and_then(|all| all.text("oversized_image"));
        if (self.is_screenshot || setting == Some("error"))
            && let Some((fitting_width, fitting_height)) =
                image_size::scaled_down(width, height, model)
        {
            let fitting = format!("{fitting_width}x{fitting_height}");
            let other_way = if self.is_screenshot {
                ""
            } else {
                " or set the image's oversized_image setting to \"downsize\""
            };
            let problem = format_args!(
                "image dimensions {width}x{height} exceed the maximum image size of a model named on this request \
                 and would be downsized to {fitting}; scale the image to at most {fitting}{other_way}"
            );
            review.refuse_at(RuleId::ImageOversized, &self.path, problem);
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
            review.add(self.violation(RuleId::MediaData, ".data", "PDF cannot be empty"));
        } else if !PDF.is_match(&bytes) || !OBJECT.is_match(&bytes) {
            review.add(self.unreadable("The PDF specified was not valid."));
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
