//! The routes behind the inspector. `tests/browser` tests the page itself.

use serde_json::Value;

use crate::support::Api;

async fn read(api: &Api, path: &str) -> Value {
    api.get(path).await.success()
}

#[tokio::test]
async fn each_file_has_its_type_and_a_policy_that_allows_nothing_foreign() {
    let api = Api::unscripted().await;
    for (file, media) in [
        ("", "text/html"),
        ("inspector.js", "text/javascript"),
        ("inspector.css", "text/css"),
    ] {
        let answer = api.get(&format!("/_mock/{file}")).await;
        assert_eq!(
            answer.headers["content-type"],
            format!("{media}; charset=utf-8")
        );
        assert_eq!(answer.headers["x-content-type-options"], "nosniff");
        let policy = answer.headers["content-security-policy"].to_str().unwrap();
        assert!(
            policy.starts_with("default-src 'none';") && !policy.contains("unsafe"),
            "{policy}"
        );
    }
}

#[tokio::test]
async fn the_address_works_without_its_last_slash() {
    let answer = Api::unscripted().await.get("/_mock").await;
    assert_eq!(
        (answer.status, answer.headers["location"].to_str().unwrap()),
        (307, "/_mock/")
    );
}

#[tokio::test]
async fn the_page_is_refused_to_another_origin_or_host_name() {
    for (header, value) in [("origin", "http://example.test"), ("host", "example.test")] {
        let mut api = Api::unscripted().await;
        api.headers.insert(header, value);
        assert_eq!(api.get("/_mock/").await.status, 403, "{header}");
    }
}

#[tokio::test]
async fn a_transcript_can_be_read_a_page_at_a_time() {
    let api = Api::unscripted().await;
    for _ in 0..4 {
        api.get("/v1/models").await;
    }
    let page = read(&api, "/_mock/sandboxes/test/transcript?after=1&limit=2").await;
    let numbers: Vec<&Value> = page["exchanges"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| &one["number"])
        .collect();
    assert_eq!(numbers, [2, 3]);
    assert_eq!(
        api.get("/_mock/sandboxes/test/transcript?limit=all")
            .await
            .status,
        400
    );
}
