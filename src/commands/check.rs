use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use mockvisor_server::internal::{ADVISOR_BETA, Fake, printable};

use crate::options::ModelOptions;
use crate::output::print;

#[derive(clap::Args)]
pub struct Args {
    /// A saved body of a Messages request, or - for stdin
    file: PathBuf,
    /// The request's anthropic-beta header
    #[arg(long, value_name = "LIST", default_value = ADVISOR_BETA)]
    betas: String,
    /// The seed of the fake that sealed its blobs. Those from the real API pass unchecked
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Let every blob pass unchecked
    #[arg(long)]
    accept_foreign_blobs: bool,
    #[command(flatten)]
    models: ModelOptions,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let text = if args.file.as_os_str() == "-" {
        std::io::read_to_string(std::io::stdin())
    } else {
        std::fs::read_to_string(&args.file)
    };
    let text = text.with_context(|| format!("cannot read {}", args.file.display()))?;
    let fake = Fake::new(args.seed, args.models.load()?, args.accept_foreign_blobs);
    let review = fake.review(text.trim_start_matches('\u{feff}').as_bytes(), &args.betas);
    for violation in &review.violations {
        let (rule, place) = (
            violation.rule,
            if violation.path.is_empty() {
                "the request"
            } else {
                &violation.path
            },
        );
        let message = violation.message.replace('\n', "\\n");
        print(&printable(&format!(
            "{} at {place}\n  {}: {message}\n  fix: {}\n",
            rule.as_str(),
            rule.facts().status,
            rule.facts().fix
        )));
    }
    review
        .notes
        .iter()
        .for_each(|note| print(&printable(&format!("note: {note}"))));
    print(&match review.violations.len() {
        0 => "This request breaks no rule that Mockvisor knows.".into(),
        count => format!("The API would refuse this request. Broken rules: {count}"),
    });
    Ok(ExitCode::from(u8::from(!review.violations.is_empty())))
}
