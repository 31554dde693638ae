//! `arenaprobe INPUT...`: the interactive screen.

use color_eyre::Result;
use color_eyre::eyre::bail;

use super::Outcome;
use crate::source::SourceArgs;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    args.source.open()?;
    bail!("there is no screen yet; use `arenaprobe report`")
}
