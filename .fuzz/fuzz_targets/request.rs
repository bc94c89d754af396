//! Any bytes as a request get an answer.

#![no_main]

use std::sync::LazyLock;

use mockvisor_script::models::Models;
use mockvisor_server::Script;
use mockvisor_server::internal::review::{Fake, every_beta};

static FAKE: LazyLock<Fake> = LazyLock::new(|| Fake::new(0, Models::built_in(), true));
static BETAS: LazyLock<String> = LazyLock::new(every_beta);
static SCRIPTS: LazyLock<[Script; 2]> = LazyLock::new(|| {
    let steps = "otherwise: [think: Hm., say: Hi é., advisor: {advice: Go., pause: true}, tool: {name: run}, say: Done.]";
    [Script::default(), Script::parse(steps).unwrap()]
});

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for script in SCRIPTS.iter() {
        assert!(!FAKE.answer(script, &BETAS, body).is_empty());
    }
});
