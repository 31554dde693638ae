//! `arenaprobe report`: the facts of the screen, as text or JSON.

use color_eyre::Result;

use super::Outcome;
use crate::output;
use crate::report::json::Report;
use crate::report::text;
use crate::source::{Opened, SourceArgs};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let opened = args.source.open()?;
    opened.require_model()?;
    if args.json {
        output::print_json(&Report::of(&opened))?;
    } else {
        output::print(&as_text(&opened))?;
    }
    let is_damaged = opened
        .snapshot
        .targets()
        .any(|target| !target.damage.is_empty());
    Ok(Outcome::wrong_if(
        opened.snapshot.has_mismatch() || is_damaged,
    ))
}

fn as_text(opened: &Opened) -> String {
    let interpreters = &opened.snapshot.interpreters;
    let mut report = format!("{}\n", opened.description);
    for (index, interpreter) in interpreters.iter().enumerate() {
        if interpreters.len() > 1 {
            report += &format!("\n== Interpreter {index} (of {}) ==\n", interpreters.len());
        }
        report += &text::interpreter(interpreter, opened);
    }
    report + &text::remarks(opened)
}
