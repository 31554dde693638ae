//! `arenaprobe INPUT...`: the interactive screen.

use color_eyre::Result;

use super::Outcome;
use crate::source::SourceArgs;
use crate::tui::{App, ScreenArgs, Terminal};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    screen: ScreenArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let opened = args.source.open()?;
    let terminal = Terminal::new("use `arenaprobe report` for text or JSON")?;
    let mut app = App::new(args.screen.theme(), opened);
    terminal.run(&mut app)?;
    Ok(Outcome::wrong_if(app.opened().snapshot.has_mismatch()))
}
