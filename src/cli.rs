//! The command line.

use clap::{ArgAction, Parser, Subcommand};
use color_eyre::Result;

use crate::commands::{self, Outcome};

#[derive(Debug, Parser)]
#[command(
    version,
    about,
    args_conflicts_with_subcommands = true,
    arg_required_else_help = true
)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    view: commands::view::Args,

    /// Log what is done to standard error; twice for every request to the target
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Print the arena, the tensor map and the cross-check
    Report(commands::report::Args),
    /// Step through one Invoke() on a live target, and save it as a recording
    Record(commands::record::Args),
    /// Save the present state as a recording, without stepping
    Dump(commands::dump::Args),
    /// Write tensors' values as .npy or .npz
    Export(commands::export::Args),
    /// Compare two recordings, two models, or a recording with reference tensors
    Diff(commands::diff::Args),
}

impl Cli {
    pub fn run(self) -> Result<Outcome> {
        match self.command {
            None => commands::view::run(&self.view),
            Some(Command::Record(args)) => commands::record::run(&args),
            Some(Command::Dump(args)) => commands::dump::run(&args),
            Some(Command::Report(args)) => commands::report::run(&args),
            Some(Command::Export(args)) => commands::export::run(&args),
            Some(Command::Diff(args)) => commands::diff::run(&args),
        }
    }
}
