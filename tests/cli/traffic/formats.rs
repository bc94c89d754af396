//! Recordings that other tools and platforms write in forms of their own.

use serde_json::{Value, json};

use super::saying;
use crate::support::{Folder, asking};

#[test]
fn an_httpmock_recording_is_checked_and_imported() {
    let mock = |request: &Value, said: &str| {
        let when = json!({ "path": "/v1/messages", "method": "POST", "body": request.to_string() });
        format!(
            "when: {when}\nthen: {}\n",
            json!({ "status": 200, "body": saying(said).to_string() })
        )
    };
    let mut stale = asking("Old");
    stale["model"] = "claude-3-opus-20240229".into();
    let folder = Folder::new().with(
        "m.yaml",
        [mock(&asking("New"), "One."), mock(&stale, "Two.")].join("---\n"),
    );
    folder
        .run("check m.yaml")
        .expect(1, &["interaction 2: The recording is stale"]);
    folder.run("import m.yaml -o s.yaml").expect(0, &[]);
    assert_eq!(
        folder.serve("s.yaml").post("", &asking("New")).text(),
        "One."
    );
}

#[test]
fn a_stream_that_was_recorded_from_bedrock_is_imported() {
    let body = json!({ "anthropic_version": "bedrock-2023-05-31", "max_tokens": 99, "messages": asking("Hi")["messages"] });
    let client = format!(
        "curl -s -o stream.bin -H 'authorization: Bearer any' -d '{body}' \
         $ANTHROPIC_BASE_URL/model/anthropic.claude-sonnet-5/invoke-with-response-stream"
    );
    let folder = Folder::new()
        .with("bedrock.yaml", "otherwise: [say: Größe.]")
        .with("client.sh", client);
    let bedrock = folder.serve("bedrock.yaml");
    folder
        .run(&format!(
            "record --upstream http://{} -o r.har -- sh client.sh",
            bedrock.address
        ))
        .expect(0, &[]);
    for (recording, script) in [("r.har", "a.yaml"), ("stream.bin", "b.yaml")] {
        folder
            .run(&format!("import {recording} -o {script}"))
            .expect(0, &[]);
        assert_eq!(
            folder.serve(script).post("", &asking("Hi")).text(),
            "Größe."
        );
    }
}
