use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn text(Args { shell }: Args) -> Result<String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::Cli::command(), "mockvisor", &mut script);
    Ok(String::from_utf8(script)?)
}
