//! Turns a test's `allow`, `check_requests` and `check_script` into excuses.

use mockvisor_harness::internal::judging::{CHECKS, Excuse, Excuses};
use mockvisor_server::internal::hosting::VerdictOptions;

/// A switch that is off excuses its checks.
pub fn excuses(options: &VerdictOptions) -> Result<Excuses, String> {
    let is_off = |id: &&str| match *id {
        "script-answers" | "script-played" => !options.check_script,
        "ending-kept" => false,
        "traffic-read" => !options.check_script && !options.check_requests,
        _ => !options.check_requests,
    };
    let switched_off = CHECKS.iter().map(|check| check.id).filter(is_off);
    let all = options
        .allowed
        .iter()
        .map(String::as_str)
        .chain(switched_off);
    let excuses: Result<Excuses, String> = all.map(str::parse::<Excuse>).collect();
    excuses.map_err(|problem| format!("`allow` names something that is no check: {problem}"))
}
