//! Uploaded files, and their use in a message.

use mockvisor_server::{Script, Server};
use serde_json::{Value, json};

use crate::support::*;

const FORM: &str = "multipart/form-data; boundary=\"edge\"";
const UNKNOWN: &str = "file_011CNha8iCJcU1wXNR6q4V8x";

async fn uploader() -> Api {
    Api::unscripted().await.with("content-type", FORM)
}

fn part(headers: &str, content: &[u8]) -> Vec<u8> {
    [
        format!("--edge\r\nContent-Disposition: form-data; {headers}\r\n\r\n").as_bytes(),
        content,
        b"\r\n",
    ]
    .concat()
}

async fn send_form(api: &Api, parts: &[Vec<u8>]) -> Answer {
    api.send_bytes(
        "POST",
        "/v1/files",
        [&parts.concat()[..], b"--edge--\r\n"].concat(),
    )
    .await
}

async fn upload(api: &Api, mime_type: &str) -> String {
    let file = part(
        &format!("name=\"file\"; filename=\"a\"\r\nContent-Type: {mime_type}"),
        b"Hello",
    );
    send_form(api, &[file]).await.success()["id"]
        .as_str()
        .unwrap()
        .into()
}

fn block(kind: &str, id: &str) -> Value {
    json!({ "type": kind, "source": { "type": "file", "file_id": id } })
}

fn showing(block: Value) -> Value {
    asking([user([block, text("Describe this.")])])
}

pub async fn refusals() -> Vec<(&'static str, Answer)> {
    let api = uploader().await;
    let id = upload(&api, "text/plain").await;
    vec![
        ("file-upload", send_form(&api, &[]).await),
        (
            "file-not-found",
            api.post(&showing(block("document", UNKNOWN))).await,
        ),
        ("file-kind", api.post(&showing(block("image", &id))).await),
        (
            "file-not-downloadable",
            api.get(&format!("/v1/files/{id}/content")).await,
        ),
    ]
}

#[tokio::test]
async fn a_name_and_a_type_are_worked_out_from_what_was_sent() {
    let api = uploader().await;
    for (headers, content, name, mime_type) in [
        (
            r#"name="file"; filename="a/b; \"c\".txt""#,
            &b"--edge"[1..],
            r#"b; "c".txt"#,
            "text/plain",
        ),
        (
            "name=file",
            b"%PDF-1.4\n\xff",
            "unnamed.pdf",
            "application/pdf",
        ),
        (
            "filename=é; name=file",
            b"\xff\x00\xfe",
            "é",
            "application/octet-stream",
        ),
        (
            "name=file\r\ncontent-type: Text/Plain; charset=utf-8",
            b"",
            "unnamed.txt",
            "text/plain",
        ),
    ] {
        let file = send_form(&api, &[part(headers, content)]).await.success();
        assert_eq!([&file["filename"], &file["mime_type"]], [name, mime_type]);
        assert_eq!(file["size_bytes"], content.len());
    }
    let unfinished = api
        .send_bytes("POST", "/v1/files", part("name=file", b"a"))
        .await;
    assert_eq!(unfinished.rule(), "file-upload");
}

#[tokio::test]
async fn a_file_is_checked_wherever_a_request_names_it() {
    let api = uploader().await;
    let call = json!({ "type": "tool_use", "id": "toolu_a", "name": "look", "input": {} });
    let in_result = |id: &str| {
        let result = result("toolu_a").with(json!({ "content": [block("image", id)] }));
        asking([user("Hello"), assistant([call.clone()]), user([result])])
    };
    api.message(&in_result(&upload(&api, "image/png").await))
        .await;
    assert_eq!(api.post(&in_result(UNKNOWN)).await.status, 404);
    let wrong = api
        .post(&in_result(&upload(&api, "text/csv").await))
        .await
        .json();
    assert!(
        wrong["error"]["message"]
            .as_str()
            .unwrap()
            .starts_with("messages.2.content.0.content.0.source")
    );
}

#[tokio::test]
async fn a_file_expires_by_the_sandboxs_clock() {
    let api = uploader().await;
    let form = |seconds: &str| {
        [
            part("name=file", b"Hello"),
            part("name=expires_in_seconds", seconds.as_bytes()),
        ]
    };
    assert_eq!(send_form(&api, &form("3599")).await.rule(), "file-upload");
    let file = send_form(&api, &form("3600")).await.success();
    let id = file["id"].as_str().unwrap();
    assert_eq!(file["expires_at"], "2026-12-01T01:00:00.000000Z");
    api.message(&showing(block("document", id))).await;

    api.advance_seconds(3600).await;
    for answer in [
        api.post(&showing(block("document", id))).await,
        api.get(&format!("/v1/files/{id}/content")).await,
    ] {
        assert_eq!(answer.status, 404);
        assert_eq!(
            answer.json()["error"]["details"]["error_code"],
            "file_expired"
        );
    }
}

#[tokio::test]
async fn a_cursor_stays_good_while_files_are_deleted() {
    let api = uploader().await;
    let mut ids = Vec::new();
    for _ in 0..3 {
        ids.push(upload(&api, "text/plain").await);
    }
    let first = api.get("/v1/files?limit=1").await.success();
    assert_eq!(first["data"][0]["id"], ids[2]);
    api.send("DELETE", &format!("/v1/files/{}", ids[1]), String::new())
        .await
        .success();
    let cursor = first["next_page"].as_str().unwrap();
    let second = api
        .get(&format!("/v1/files?limit=1&page={cursor}"))
        .await
        .success();
    assert_eq!(
        (&second["data"][0]["id"], &second["next_page"]),
        (&json!(ids[0]), &Value::Null)
    );
}

#[tokio::test]
async fn a_full_sandbox_refuses_a_file_until_one_is_deleted() {
    let api = uploader().await;
    let form = [part(
        "name=file\r\ncontent-type: application/pdf",
        &vec![0; 32 << 20],
    )];
    let mut kept = Value::Null;
    for _ in 0..3 {
        kept = send_form(&api, &form).await.success();
    }
    assert_eq!(send_form(&api, &form).await.rule(), "capacity");
    api.send(
        "DELETE",
        &format!("/v1/files/{}", kept["id"].as_str().unwrap()),
        String::new(),
    )
    .await
    .success();
    send_form(&api, &form).await.success();
    assert!(
        api.exchanges()
            .iter()
            .all(|exchange| exchange.request.body.is_null())
    );
}

#[tokio::test]
async fn a_file_from_elsewhere_passes_if_its_rule_is_allowed() {
    let api = Api::start(
        Server::builder().allow_rule("file-not-found"),
        Script::default(),
    )
    .await;
    api.message(&showing(block("document", UNKNOWN))).await;
    assert!(api.notes().contains(UNKNOWN));
}
