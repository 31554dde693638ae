//! `arenaprobe report`: the facts of the screen, as text or JSON.

use color_eyre::Result;

use super::Outcome;
use crate::output;
use crate::source::SourceArgs;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,

    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let opened = args.source.open()?;
    output::print(&format!("{} {}\n", args.json, opened.description))?;
    Ok(Outcome::Healthy)
}
