//! `/v1/files`, and the files that a message names.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::text::excerpt;
use serde_json::{Value, json};

use super::cursor::{self, Order, Paging};
use super::error::ApiError;
use super::multipart::{self, Part};
use super::{Call, Context, page};
use crate::framing::Reply;
use crate::limits::{MAX_FILE_BYTES, MAX_FILE_CONTENT_BYTES, MAX_FILES, MAX_KEPT_FILE_BYTES, MB};
use crate::protocol::ids;
use crate::protocol::json::Json;
use crate::protocol::time::timestamp;
use crate::request::Request;
use crate::routes::refusal::too_large;
use crate::rules::Violation;
use crate::state::Change;
use crate::state::files::File;

/// The SDKs of the time when files were in beta send this, and page by id.
const BETA: &str = "files-api-2025-04-14";
const PLAIN_TEXT: &str = "text/plain";
const UNKNOWN_TYPE: &str = "application/octet-stream";
const DOCUMENT_TYPES: &[&str] = &["application/pdf", PLAIN_TEXT];
const IMAGE_TYPES: &[&str] = &["image/jpeg", "image/png", "image/gif", "image/webp"];
const MOST_LISTED_IDS: usize = 100;
const MOST_NAME_CHARACTERS: usize = 500;

pub(super) fn upload(context: &mut Context, call: &Call) -> Result<Reply, ApiError> {
    let content_type = call.header("content-type").unwrap_or_default();
    let parts = multipart::parts(content_type, call.body).ok_or_else(|| {
        ApiError::at(
            RuleId::FileUpload,
            "body",
            "Input should be valid multipart/form-data",
        )
    })?;
    let named = |name: &str| parts.iter().find(|part| part.name == name);
    let sent =
        named("file").ok_or_else(|| ApiError::at(RuleId::FileUpload, "file", "Field required"))?;
    if sent.content.len() > MAX_FILE_BYTES {
        return Err(too_large(MAX_FILE_BYTES).into());
    }
    let lifetime_ms = named("expires_in_seconds").map(lifetime_ms).transpose()?;

    let mime_type = mime_type(sent);
    let is_readable = DOCUMENT_TYPES.contains(&&*mime_type) || IMAGE_TYPES.contains(&&*mime_type);
    let is_kept = is_readable && sent.content.len() <= MAX_KEPT_FILE_BYTES;
    let created_ms = context.state.now_ms;
    let file = File {
        id: ids::timed("file", context.identity(call).with(sent.content)),
        number: call.number,
        filename: filename(sent, &mime_type)?,
        mime_type,
        size_bytes: sent.content.len(),
        content: if is_kept {
            Bytes::copy_from_slice(sent.content)
        } else {
            Bytes::new()
        },
        created_ms,
        expires_ms: lifetime_ms.map(|lifetime_ms| created_ms + lifetime_ms),
    };
    if !context.state.files.has_room_for(&file) {
        let message = format!(
            "mockvisor: a sandbox holds at most {MAX_FILES} files and {} MB of their content. Delete some.",
            MAX_FILE_CONTENT_BYTES / MB
        );
        return Err(ApiError::new(RuleId::Capacity, message));
    }
    context.annotations.upload_hash = Some(xxhash_rust::xxh3::xxh3_64(sent.content));
    let reply = Reply::json(&describe(&file));
    context.state.change(Change::AddFile(Arc::new(file)));
    Ok(reply)
}

fn lifetime_ms(part: &Part) -> Result<u64, ApiError> {
    let seconds = str::from_utf8(part.content)
        .ok()
        .and_then(|text| text.parse::<u64>().ok());
    match seconds {
        Some(seconds @ 3_600..=7_776_000) => Ok(seconds * 1000),
        _ => Err(ApiError::at(
            RuleId::FileUpload,
            "expires_in_seconds",
            "Input should be an integer from 3600 to 7776000",
        )),
    }
}

/// The type that the client gave. That the bytes decide where it gave none is inferred.
fn mime_type(part: &Part) -> String {
    let given = part
        .content_type
        .as_deref()
        .and_then(|given| given.split(';').next());
    let given = given
        .map(str::trim)
        .filter(|given| !["", UNKNOWN_TYPE].contains(given));
    let sniffed = || match infer::get(part.content) {
        Some(kind) => kind.mime_type(),
        None if str::from_utf8(part.content).is_ok() => PLAIN_TEXT,
        None => UNKNOWN_TYPE,
    };
    given.unwrap_or_else(sniffed).to_lowercase()
}

fn filename(part: &Part, mime_type: &str) -> Result<String, ApiError> {
    let path = part.filename.as_deref().unwrap_or_default();
    let name = path.rsplit(['/', '\\']).next().unwrap_or_default();
    if name.chars().count() > MOST_NAME_CHARACTERS {
        let problem =
            format_args!("The filename should have at most {MOST_NAME_CHARACTERS} characters");
        return Err(ApiError::at(RuleId::FileUpload, "file", problem));
    }
    Ok(match (name, infer::get(part.content)) {
        ("", _) if mime_type == PLAIN_TEXT => "unnamed.txt".into(),
        ("", Some(kind)) => format!("unnamed.{}", kind.extension()),
        ("", None) => "unnamed".into(),
        _ => name.into(),
    })
}

pub(super) fn list(context: &Context, call: &Call) -> Result<Reply, ApiError> {
    let ids: HashSet<_> = call.parameters("ids").into_iter().collect();
    let is_wanted = |file: &&File| ids.is_empty() || ids.contains(file.id.as_str());
    let mut files: Vec<&File> = context.state.files.iter().filter(is_wanted).collect();
    files.sort_by_key(|file| std::cmp::Reverse(file.number));
    if ids.len() > MOST_LISTED_IDS {
        return Err(ApiError::at(
            RuleId::FieldInvalid,
            "ids",
            format_args!("List should have at most {MOST_LISTED_IDS} items"),
        ));
    }
    if !ids.is_empty() && call.parameter("page").or(call.parameter("limit")).is_some() {
        return Err(ApiError::at(
            RuleId::FieldInvalid,
            "ids",
            "Cannot be combined with `page` or `limit`",
        ));
    }
    if call
        .parameter("after_id")
        .or(call.parameter("before_id"))
        .is_some()
    {
        return page::page(call, &files, |file| &file.id, |file| describe(file));
    }
    let paging = Paging {
        usual: ids.len().max(20),
        most: 1000,
        order: Order::NewestFirst,
    };
    let page = cursor::page(
        call,
        paging,
        files.iter().rev().map(|file| (file.number, *file)),
    )?;
    let data: Vec<Value> = page.items.iter().map(|file| describe(file)).collect();
    let mut body = json!({ "data": data, "next_page": page.next });
    if call.betas().contains(BETA) {
        body["has_more"] = page.next.is_some().into();
        body["first_id"] = json!(page.items.first().map(|file| &file.id));
        body["last_id"] = json!(page.items.last().map(|file| &file.id));
    }
    Ok(Reply::json(&body))
}

pub(super) fn get(context: &Context, id: &str) -> Result<Reply, ApiError> {
    Ok(Reply::json(&describe(find(context, id)?)))
}

/// Only what a tool has made can be downloaded, and every file here is an upload.
pub(super) fn download(context: &Context, id: &str) -> Result<Reply, ApiError> {
    let violation = if find(context, id)?.has_expired(context.state.now_ms) {
        expired("", id)
    } else {
        let message = format_args!("File `{id}` is not downloadable.");
        Violation::new(RuleId::FileNotDownloadable, "", message).with_code("file_not_downloadable")
    };
    Err(violation.into())
}

pub(super) fn delete(context: &mut Context, id: &str) -> Result<Reply, ApiError> {
    find(context, id)?;
    context.state.change(Change::DeleteFile { id: id.into() });
    Ok(Reply::json(&json!({ "id": id, "type": "file_deleted" })))
}

fn find<'c>(context: &'c Context, id: &str) -> Result<&'c File, Violation> {
    context.state.files.get(id).ok_or_else(|| not_found("", id))
}

fn not_found(path: &str, id: &str) -> Violation {
    Violation::new(
        RuleId::FileNotFound,
        path,
        format_args!("File `{}` not found.", excerpt(id, 200)),
    )
}

fn expired(path: &str, id: &str) -> Violation {
    Violation::new(
        RuleId::FileNotFound,
        path,
        format_args!("File `{id}` has expired."),
    )
    .with_code("file_expired")
}

fn describe(file: &File) -> Value {
    let time = |unix_ms: u64| format!("{:.6}", timestamp(unix_ms));
    json!({
    "id": file.id,
    "type": "file",
    "filename": file.filename,
    "mime_type": file.mime_type,
    "size_bytes": file.size_bytes,
    "created_at": time(file.created_ms),
    "downloadable": false,
    "expires_at": file.expires_ms.map(time),
    })
}

impl Context<'_> {
    /// Refuses a request that names a file which is not there, or is of the wrong kind for its block.
    pub(super) fn check_files(&mut self, request: &Request) -> Result<(), ApiError> {
        for block in &request.history.blocks {
            self.check_files_in(block.json, &|| block.path())?;
        }
        Ok(())
    }

    fn check_files_in(&mut self, block: &Json, path: &dyn Fn() -> String) -> Result<(), ApiError> {
        let source = block.get("source");
        let (nested_key, nested) = match source {
            Some(source) => ("source.content", source.list("content")),
            None => ("content", block.list("content")),
        };
        for (index, inner) in nested.iter().enumerate() {
            self.check_files_in(inner, &|| format!("{}.{nested_key}.{index}", path()))?;
        }
        let Some(id) = source.unwrap_or(block).text("file_id") else {
            return Ok(());
        };
        let types = match block.text("type") {
            Some("document") => Some(DOCUMENT_TYPES),
            Some("image") => Some(IMAGE_TYPES),
            Some("container_upload") => None,
            // Such as the output of code, which names a file that the server made.
            _ => return Ok(()),
        };
        let path = path();
        let violation = match (self.state.files.get(id), types) {
            (None, _) => not_found(&path, id),
            (Some(file), _) if file.has_expired(self.state.now_ms) => expired(&path, id),
            (Some(file), Some(types)) if !types.contains(&file.mime_type.as_str()) => {
                let (actual, wanted) = (&file.mime_type, types.join(", "));
                let message = format_args!(
                    "{path}.source: File `{id}` has the type {actual}. This block takes only {wanted}."
                );
                Violation::new(RuleId::FileKind, &path, message)
            }
            _ => return Ok(()),
        };
        self.refuse(violation)
    }
}
