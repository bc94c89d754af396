use anyhow::{Context, Result};
use mockvisor_script::text::did_you_mean;

use crate::built_in;

#[derive(clap::Args)]
pub struct Args {
    /// A name from `mockvisor list`, or a case's id from a run
    name: String,
}

pub fn text(Args { name }: Args) -> Result<String> {
    let stem = name
        .rsplit('/')
        .next()
        .and_then(|last| last.split('.').next())
        .unwrap_or_default();
    let fixture = built_in::find(stem).with_context(|| {
        let hint = did_you_mean(stem, built_in::all().map(|fixture| fixture.name));
        format!("there is no built-in script `{name}`.{hint} `mockvisor list` shows them.")
    })?;
    Ok(fixture.text.trim_end().into())
}
