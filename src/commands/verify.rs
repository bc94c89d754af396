use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use mockvisor_harness::internal::traffic::{KEY_VARIABLE, RuleProbes, Upstream, verify};
use mockvisor_script::text::printable;

use crate::output::{print, print_result, progress_bar};

#[derive(clap::Args)]
pub struct Args {
    /// Traffic recorded from the real API: cassettes, HAR files, recordings, or folders of them
    #[arg(value_name = "PATH", required_unless_present = "upstream")]
    paths: Vec<PathBuf>,
    /// Send each rule's example and near miss to this server, with the key in ANTHROPIC_API_KEY
    #[arg(long, value_name = "URL", conflicts_with = "paths")]
    upstream: Option<String>,
    /// Send only the requests of this rule. Give it as often as needed
    #[arg(
        long = "rule",
        value_name = "ID",
        requires = "upstream",
        conflicts_with = "paths"
    )]
    rules: Vec<String>,
    /// Say how many requests would be sent, and send none
    #[arg(long, requires = "upstream", conflicts_with = "paths")]
    dry_run: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    if let Some(url) = &args.upstream {
        return against(url, &args).await;
    }
    let proof = verify(&args.paths).await?;
    print_result(printable(&proof.to_string()).trim_end())?;
    Ok(ExitCode::from(u8::from(!proof.meets_targets())))
}

async fn against(url: &str, args: &Args) -> Result<ExitCode> {
    let upstream = Upstream::new(url).map_err(|problem| anyhow!(problem))?;
    let probes = RuleProbes::of(&args.rules).map_err(|problem| anyhow!(problem))?;
    if args.dry_run {
        print_result(&format!("Would send {probes}"))?;
        return Ok(ExitCode::SUCCESS);
    }
    print(&format!("Sending {probes}\n"));

    let key = std::env::var(KEY_VARIABLE).ok();
    let key = key.as_deref().map(str::trim).filter(|key| !key.is_empty());
    let bar = progress_bar(Some(probes.count() as u64));
    let comparison = probes.send(&upstream, key, || bar.inc(1)).await;
    bar.finish_and_clear();
    print_result(&printable(&comparison.to_string()))?;
    if let Some(problem) = &comparison.stopped {
        bail!("stopped, since {}", printable(problem));
    }
    Ok(ExitCode::from(u8::from(!comparison.is_alike())))
}
