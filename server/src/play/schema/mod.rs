//! The JSON Schemas in a request: whether a response fits them, and stock values that do.

pub(super) mod review;
mod stock_number;
mod stock_text;
pub(super) mod stock_value;
