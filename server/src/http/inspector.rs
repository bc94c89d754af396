//! Serves the inspector's page, which reads the other control routes.

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;

use crate::pages::{INSPECTOR_HTML, INSPECTOR_ICON, inspector_script, inspector_style};

/// The page shows whatever a request held, so it may run only our script and reach only us.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

pub(super) fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/_mock", get(async || Redirect::temporary("/_mock/")))
        .route(
            "/_mock/",
            get(async || file("text/html", INSPECTOR_HTML.into())),
        )
        .route(
            "/_mock/inspector.js",
            get(async || file("text/javascript", inspector_script())),
        )
        .route(
            "/_mock/inspector.css",
            get(async || file("text/css", inspector_style())),
        )
        // Without one, a browser asks for `/favicon.ico`, which would land in a transcript.
        .route(
            "/_mock/icon.svg",
            get(async || file("image/svg+xml", INSPECTOR_ICON.into())),
        )
}

fn file(media: &'static str, text: String) -> impl IntoResponse {
    (
        [
            (CONTENT_TYPE, format!("{media}; charset=utf-8")),
            (CONTENT_SECURITY_POLICY, POLICY.into()),
        ],
        text,
    )
}
