//! `arenaprobe report`: the facts of the screen, as text, JSON or a picture.

use std::path::{Path, PathBuf};

use arenaprobe_runtime::occupancy::Occupancy;
use arenaprobe_runtime::snapshot::Interpreter;
use color_eyre::Result;
use color_eyre::eyre::ensure;

use super::Outcome;
use crate::output::{self, OutputFile};
use crate::report::budget::Budget;
use crate::report::fitting::Fitting;
use crate::report::json::Report;
use crate::report::{svg, text};
use crate::sizes;
use crate::source::{Opened, SourceArgs};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,

    /// Draw the map into this file, or without one print it instead of the text
    #[arg(long, value_name = "FILE.svg", num_args = 0..=1, default_missing_value = "-")]
    svg: Option<PathBuf>,

    /// Exit with 1 when an arena needs more than this, as in 96K
    #[arg(long, value_name = "SIZE", value_parser = sizes::bytes)]
    budget: Option<u64>,

    /// The bytes a second of external RAM, as in 40M, to estimate the time that it adds
    #[arg(long, value_name = "RATE", value_parser = sizes::rate)]
    bandwidth: Option<u64>,

    #[command(flatten)]
    source: SourceArgs,
}

/// One interpreter, with what is worked out for its report.
struct Entry<'a> {
    interpreter: &'a Interpreter,
    occupancy: Occupancy,
    fitting: Fitting<'a>,
    budget: Option<Budget>,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let (source, svg_path) = args.source_and_svg_path();
    let prints_svg = args.svg.is_some() && svg_path.is_none();
    ensure!(
        !(prints_svg && args.json),
        "--json and --svg cannot both go to standard output; write --svg FILE.svg"
    );
    let opened = source.open()?;
    opened.require_model()?;
    if let Some(path) = svg_path {
        OutputFile::new(path, &opened.paths)?.write_bytes(svg::picture(&opened).as_bytes())?;
    }
    let interpreters = opened.snapshot.interpreters.iter();
    let entries = Vec::from_iter(interpreters.map(|one| Entry::new(one, &opened, args)));
    if prints_svg {
        output::print(&svg::picture(&opened))?;
    } else if args.json {
        output::print_json(&as_json(&opened, &entries))?;
    } else {
        output::print(&as_text(&opened, &entries))?;
    }
    let is_damaged = opened
        .snapshot
        .targets()
        .any(|target| !target.damage.is_empty());
    let is_over = entries
        .iter()
        .flat_map(|entry| &entry.budget)
        .any(Budget::is_exceeded);
    Ok(Outcome::wrong_if(
        opened.snapshot.has_mismatch() || is_damaged || is_over,
    ))
}

impl Args {
    /// In `--svg model.tflite`, the word after the flag is an input and not the picture's name.
    fn source_and_svg_path(&self) -> (SourceArgs, Option<&Path>) {
        let mut source = self.source.clone();
        let word = self.svg.as_deref().filter(|word| *word != Path::new("-"));
        let is_picture = |word: &&Path| {
            word.extension()
                .is_some_and(|e| e.eq_ignore_ascii_case("svg"))
        };
        source
            .inputs
            .extend(word.filter(|word| !is_picture(word)).map(Into::into));
        (source, word.filter(is_picture))
    }
}

impl<'a> Entry<'a> {
    fn new(interpreter: &'a Interpreter, opened: &Opened, args: &Args) -> Self {
        let occupancy = Occupancy::new(interpreter);
        let mut fitting = Fitting::new(interpreter, &occupancy, opened);
        fitting.bandwidth = args.bandwidth;
        let budget = |bytes| Budget::new(bytes, fitting.minimum.clone(), &interpreter.model);
        Self {
            budget: args.budget.map(budget),
            interpreter,
            occupancy,
            fitting,
        }
    }
}

fn as_json<'a>(opened: &'a Opened, entries: &[Entry]) -> Report<'a> {
    let mut report = Report::of(opened);
    for (reported, entry) in report.interpreters.iter_mut().zip(entries) {
        let budget = entry.budget.as_ref().map(Budget::json);
        reported.extra.extend(entry.fitting.json());
        reported.extra.insert("budget".into(), budget.into());
    }
    report
}

fn as_text(opened: &Opened, entries: &[Entry]) -> String {
    let mut report = format!("{}\n", opened.description);
    for (index, entry) in entries.iter().enumerate() {
        if entries.len() > 1 {
            report += &format!("\n== Interpreter {index} (of {}) ==\n", entries.len());
        }
        let fitting = entry.fitting.text();
        report += &text::interpreter(entry.interpreter, &entry.occupancy, opened, fitting);
        report.extend(entry.budget.as_ref().map(Budget::text));
    }
    report + &text::remarks(opened)
}
