use std::path::PathBuf;

use anyhow::Result;
use mockvisor_harness::internal::clients::{client_names, write_adapter};
use mockvisor_script::text::printable;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "NAME[@VERSION]", help = format!("One of: {}", client_names().collect::<Vec<_>>().join(", ")))]
    name: String,
    /// The folder to write to [default: NAME-adapter]
    folder: Option<PathBuf>,
}

pub fn text(Args { name, folder }: Args) -> Result<String> {
    let folder = folder.unwrap_or_else(|| {
        format!("{}-adapter", name.split('@').next().unwrap_or_default()).into()
    });
    let commands = write_adapter(&name, &folder)?;
    Ok(printable(&format!(
        "Wrote the adapter to {}. To run it:\n\n{commands}",
        folder.display()
    )))
}
