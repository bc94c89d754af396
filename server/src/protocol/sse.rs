//! Reads an event stream that was served or saved.

/// The data of each event, as a slice of the stream. The API puts each on one line, and the last may be cut short.
pub fn event_data(stream: &str) -> impl DoubleEndedIterator<Item = &str> {
    let lines = stream.split(['\n', '\r']);
    let data = lines.filter_map(|line| Some(line.trim_start().strip_prefix("data:")?.trim()));
    // Some gateways end a stream as another vendor does.
    data.filter(|data| *data != "[DONE]")
}
