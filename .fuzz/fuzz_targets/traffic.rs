//! Any bytes as saved traffic are refused, or else read as exchanges, with no panic.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    mockvisor_harness::internal::traffic::count_items(bytes);
});
