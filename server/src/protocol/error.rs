//! The types of error, by HTTP status.

/// The `error.type` that goes with a status.
pub fn error_type(status: u16) -> &'static str {
    usual(status).0
}

/// The error type of a status, and the message that a scripted failure gets.
pub(crate) fn usual(status: u16) -> (&'static str, &'static str) {
    match status {
        401 => ("authentication_error", "invalid x-api-key"),
        402 => (
            "billing_error",
            "There is a problem with your billing information.",
        ),
        403 => (
            "permission_error",
            "Your API key does not have permission to use the specified resource.",
        ),
        404 => ("not_found_error", "Not found"),
        409 => (
            "conflict_error",
            "The request conflicts with the state of the resource.",
        ),
        413 => ("request_too_large", "Request exceeds the maximum size"),
        429 => (
            "rate_limit_error",
            "This request would exceed your organization's rate limit of requests per minute.",
        ),
        504 => ("timeout_error", "Request timed out"),
        503 | 529 => ("overloaded_error", "Overloaded"),
        500.. => ("api_error", "Internal server error"),
        _ => ("invalid_request_error", "The request is not valid."),
    }
}
