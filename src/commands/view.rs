//! `arenaprobe INPUT...`: the interactive screen.

use arenaprobe_runtime::snapshot::Verdict;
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
    Ok(outcome(&app))
}

fn outcome(app: &App) -> Outcome {
    let interpreters = app.opened().snapshot.interpreters.iter();
    let mut checks = interpreters.filter_map(|interpreter| interpreter.cross_check.as_ref());
    Outcome::wrong_if(checks.any(|check| check.verdict == Verdict::Mismatch))
}
