//! From the inputs and target flags that every command takes, to a snapshot.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use arenaprobe_runtime::firmware::Elf;
use arenaprobe_runtime::history::History;
use arenaprobe_runtime::inspect::Clues;
use arenaprobe_runtime::memory::MemoryImage;
use arenaprobe_runtime::snapshot::Snapshot;
use color_eyre::Result;

use crate::inputs::Inputs;

#[derive(Clone, Debug, clap::Args)]
pub struct SourceArgs {
    /// Any of: the firmware's ELF, a model, memory dumps (FILE@ADDRESS when raw), a recording
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<OsString>,

    /// The MicroInterpreter to read, in place of a search
    #[arg(long, value_name = "ADDRESS|SYMBOL")]
    pub interpreter: Option<String>,
}

/// A snapshot with what it was made from, whether that is a target, dumps, a recording or a model.
#[derive(Clone, Debug, Default)]
pub struct Opened {
    /// As in "ram.bin" or "STM32F746NG through probe-rs".
    pub description: String,
    /// The files that must not be overwritten.
    pub paths: Vec<PathBuf>,
    pub snapshot: Snapshot,
    /// With `memory`, enough for `inspect` to make `snapshot` again.
    pub clues: Clues,
    /// All the target memory that is known.
    pub memory: MemoryImage,
    pub elf: Option<Arc<Elf>>,
    /// The steps of the interpreter at this index in `snapshot`.
    pub history: Option<(usize, History)>,
}

impl SourceArgs {
    /// Reads everything once, and lets go of a live target.
    pub fn open(&self) -> Result<Opened> {
        let inputs = Inputs::load(&self.inputs)?;
        Ok(Opened {
            paths: inputs.paths,
            ..Opened::default()
        })
    }
}
