//! From the inputs and target flags that every command takes, to a snapshot.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use arenaprobe_runtime::diagnosis::replay::Replay;
use arenaprobe_runtime::diagnosis::{Case, DEFAULT_MARGIN_PERCENT};
use arenaprobe_runtime::firmware::{Elf, Firmware, Symbol, SymbolKind};
use arenaprobe_runtime::history::History;
use arenaprobe_runtime::ids::Address;
use arenaprobe_runtime::inspect::{Clues, InspectError, absent_from_dump, inspect};
use arenaprobe_runtime::kernels::{Cpu, KernelSet, Library};
use arenaprobe_runtime::memory::{CachedMemory, MemoryImage};
use arenaprobe_runtime::placement::Bank;
use arenaprobe_runtime::snapshot::{FoundBy, Interpreter, Snapshot};
use arenaprobe_runtime::values::Values;
use bytes::Bytes;
use color_eyre::Result;
use color_eyre::eyre::{WrapErr, bail, ensure, eyre};

use crate::inputs::{Inputs, parse_address};
use crate::recording;
use crate::session::{Extent, headless};
use crate::sizes::{self, Region};
use crate::target::TargetArgs;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct SourceArgs {
    /// Any of: the firmware's ELF, a model, memory dumps (FILE@ADDRESS when raw), a recording
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<OsString>,

    /// The MicroInterpreter to read, or a pointer to it, in place of a search
    #[arg(long, value_name = "ADDRESS|SYMBOL")]
    pub interpreter: Option<String>,

    /// Search all of a live target's RAM, even after symbols have led to an interpreter
    #[arg(long, conflicts_with = "interpreter")]
    pub search_all: bool,

    /// The kernels whose scratch to predict [default: the ELF's, or else reference]
    #[arg(long, value_name = "reference|cmsis-nn")]
    pub kernels: Option<Library>,

    /// The core that CMSIS-NN is built for, as for -mcpu [default: the ELF's, or else cortex-m4]
    #[arg(long, value_name = "CORE")]
    pub cpu: Option<Cpu>,

    /// A memory of the board, such as PSRAM=0x90000000:8M, for advice on placement
    #[arg(long, value_name = "NAME=ADDRESS:SIZE", value_parser = sizes::region)]
    pub region: Vec<Region>,

    #[command(flatten)]
    pub target: TargetArgs,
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
        self.open_inputs(&Inputs::load(&self.inputs)?, Extent::Tables)
    }

    /// `extent` is how much to read of a live target.
    pub fn open_inputs(&self, inputs: &Inputs, extent: Extent) -> Result<Opened> {
        if self.target.is_live() {
            return headless::look(&self.target, self.seed_of(inputs)?, extent);
        }
        match &inputs.recording {
            Some(recording) => self.open_recording(recording.clone(), inputs),
            None => self.open_files(inputs),
        }
    }

    /// What is known of a live target before it is read.
    pub fn seed(&self) -> Result<Opened> {
        self.seed_of(&Inputs::load(&self.inputs)?)
    }

    fn seed_of(&self, inputs: &Inputs) -> Result<Opened> {
        ensure!(
            inputs.memory.is_empty() && inputs.recording.is_none(),
            "a dump or a recording cannot be read together with a live target; leave out one of them"
        );
        Ok(Opened {
            paths: inputs.paths.clone(),
            clues: self.clues(inputs)?,
            elf: inputs.elf.clone(),
            ..Opened::default()
        })
    }

    /// An ELF beside it adds the code, which replay and source lines need.
    fn open_recording(&self, bytes: Bytes, inputs: &Inputs) -> Result<Opened> {
        ensure!(
            inputs.memory.is_empty() && self.interpreter.is_none(),
            "a recording holds its own memory and interpreters; leave out the dumps and --interpreter"
        );
        let opened = recording::open(bytes, &inputs.models);
        let mut opened = opened.wrap_err_with(|| format!("cannot use {}", inputs.names()))?;
        if let Some(elf) = &inputs.elf {
            let recorded = opened.clues.firmware.as_ref();
            ensure!(
                self.target.ignore_elf_mismatch
                    || recorded.is_none_or(|recorded| recorded
                        .symbols
                        .iter()
                        .eq(elf.firmware.symbols.iter())),
                "the recording was made with another ELF; leave this one out, or add --ignore-elf-mismatch"
            );
            let recorded = std::mem::replace(&mut opened.memory, elf.constant_memory());
            opened.memory.extend(&recorded);
        }
        let named = self.banks(opened.clues.firmware.as_deref());
        opened.clues.banks.splice(..0, named);
        Ok(Opened {
            description: format!("{} (from {})", inputs.names(), opened.description),
            paths: inputs.paths.clone(),
            elf: inputs.elf.clone(),
            ..opened
        })
    }

    /// What the files and flags say, before any memory is read.
    pub fn clues(&self, inputs: &Inputs) -> Result<Clues> {
        let firmware = inputs.elf.as_ref().map(|elf| elf.firmware.clone());
        let detected = firmware
            .as_deref()
            .map(KernelSet::of_firmware)
            .unwrap_or_default();
        let given = self
            .interpreter
            .as_deref()
            .map(|name| address_of(name, firmware.as_deref()))
            .transpose()?;
        Ok(Clues {
            elf_may_differ: self.target.ignore_elf_mismatch,
            models: inputs.all_models(),
            search_all: self.search_all,
            interpreters: given
                .into_iter()
                .map(|address| (address, FoundBy::Given))
                .collect(),
            registers: inputs.registers.clone(),
            kernels: KernelSet {
                library: self.kernels.unwrap_or(detected.library),
                cpu: self.cpu.unwrap_or(detected.cpu),
                ..detected
            },
            banks: self.banks(firmware.as_deref()),
            firmware,
            ..Clues::default()
        })
    }

    fn banks(&self, firmware: Option<&Firmware>) -> Vec<Bank> {
        let architecture = firmware.map(|firmware| firmware.architecture);
        let bank = |region: &Region| Bank::named(&region.name, region.span, architecture);
        self.region.iter().map(bank).collect()
    }

    /// Dumps, or with none the models alone.
    fn open_files(&self, inputs: &Inputs) -> Result<Opened> {
        let clues = self.clues(inputs)?;
        let mut memory = inputs
            .elf
            .as_ref()
            .map(|elf| elf.constant_memory())
            .unwrap_or_default();
        memory.extend(&inputs.memory);
        let mut snapshot = match inputs.memory.is_empty() {
            true => models_alone(inputs, &clues)?,
            false => from_dumps(inputs, &memory, &clues)?,
        };
        snapshot.notes.extend_from_slice(&inputs.notes);
        Ok(Opened {
            description: inputs.names(),
            paths: inputs.paths.clone(),
            snapshot,
            clues,
            memory,
            elf: inputs.elf.clone(),
            history: None,
        })
    }
}

impl Opened {
    pub fn replay_of(&self, interpreter: &Interpreter) -> Option<&Replay> {
        let address = interpreter.target.as_ref()?.object.start;
        let mut replays = self.clues.replays.iter();
        replays.find(|replay| replay.interpreter == address)
    }

    /// Of the interpreter that was stepped, or else of the only one.
    pub fn values(&self) -> Result<Values<'_>> {
        self.require_model()?;
        let stepped = self.history.as_ref();
        let interpreter = match &self.snapshot.interpreters[..] {
            [only] => Some(only),
            several => stepped.and_then(|(index, _)| several.get(*index)),
        };
        Ok(Values {
            interpreter: interpreter.ok_or_else(|| {
                let count = self.snapshot.interpreters.len();
                eyre!("there are {count} interpreters or models here; give one model, or choose with --interpreter")
            })?,
            memory: &self.memory,
            history: stepped.map(|(_, history)| history),
        })
    }

    /// What a diagnosis can draw on, without a log.
    pub fn case(&self) -> Case<'_> {
        Case {
            snapshot: &self.snapshot,
            memory: &self.memory,
            firmware: self
                .clues
                .firmware
                .as_deref()
                .filter(|_| !self.clues.elf_may_differ),
            elf: self.elf.as_deref(),
            log: None,
            replays: &self.clues.replays,
            caught: self.clues.caught.as_ref(),
            tensor_layouts: &[],
            history: self
                .history
                .as_ref()
                .map(|(index, history)| (*index, history)),
            margin_percent: DEFAULT_MARGIN_PERCENT,
        }
    }

    /// For commands that have nothing to show without a model.
    pub fn require_model(&self) -> Result<()> {
        let Some(without) = self
            .snapshot
            .without_model
            .first()
            .filter(|_| self.snapshot.interpreters.is_empty())
        else {
            return Ok(());
        };
        let (interpreter, model) = (without.target.object.start, without.target.model_address);
        match &without.rejection {
            Some(reason) => bail!(
                "the interpreter at {interpreter} has no usable model at {model}: {reason}. `arenaprobe diagnose` says more"
            ),
            None if self.clues.models.is_empty() => {
                bail!(
                    "the interpreter at {interpreter} has its model near {model}, which cannot be read here; add the .tflite file or the firmware's ELF"
                )
            }
            None => bail!(
                "the interpreter at {interpreter} runs a model near {model} that is not the given one; give the .tflite file that the firmware was built with"
            ),
        }
    }
}

fn models_alone(inputs: &Inputs, clues: &Clues) -> Result<Snapshot> {
    ensure!(
        !inputs.paths.is_empty(),
        "no input was given; give a model, a recording, or an ELF with a dump or --chip, or try `arenaprobe demo`"
    );
    let models = if inputs.models.is_empty() {
        &clues.models
    } else {
        &inputs.models
    };
    ensure!(
        !models.is_empty(),
        "{} holds no model, and there is no memory to read; add a dump, a .tflite file, --chip or --gdb",
        inputs.names()
    );
    ensure!(
        clues.interpreters.is_empty(),
        "--interpreter needs memory to read; add a dump, --chip or --gdb"
    );
    let library = clues
        .firmware
        .as_ref()
        .and_then(|firmware| firmware.unknown_kernel_library());
    let interpreters = models.iter().map(|model| {
        let mut interpreter = Interpreter::of_model(model.clone(), clues.kernels);
        if library.is_some() {
            interpreter.unpredicted_ops = model.ops().map(|(id, _)| id).collect();
        }
        interpreter
    });
    let note = library.map(|library| format!("The firmware uses {library}, whose scratch no rule predicts; read the target or a dump for exact offsets."));
    Ok(Snapshot {
        interpreters: interpreters.collect(),
        notes: note.into_iter().collect(),
        ..Snapshot::default()
    })
}

fn from_dumps(inputs: &Inputs, memory: &MemoryImage, clues: &Clues) -> Result<Snapshot> {
    let mut snapshot =
        inspect(&mut CachedMemory::offline(memory.clone()), clues).map_err(|error| {
            match (&error, inputs.misplaced_image()) {
                (InspectError::NotFound(_), Some(advice)) => {
                    eyre!("no MicroInterpreter was found. {advice}")
                }
                _ => error.into(),
            }
        })?;
    // An interpreter in a misplaced image looks like a copy.
    if snapshot
        .targets()
        .any(|target| target.copied_from.is_some())
        && let Some(advice) = inputs.misplaced_image()
    {
        bail!("the interpreter is not where its own pointers say. {advice}");
    }
    snapshot.missing = absent_from_dump(&snapshot, memory, clues);
    Ok(snapshot)
}

fn address_of(name: &str, firmware: Option<&Firmware>) -> Result<Address> {
    if let Some(address) = parse_address(name) {
        return Ok(address);
    }
    let firmware = firmware.ok_or_else(|| {
        eyre!("--interpreter {name} is no address, and a symbol needs the firmware's ELF")
    })?;
    let is_variable = |symbol: &&Symbol| {
        symbol.kind != SymbolKind::Function && !symbol.mangled.starts_with("_ZGV")
    };
    let found: Vec<_> = firmware
        .symbols
        .named(name.trim_start_matches('*'))
        .filter(is_variable)
        .collect();
    match found[..] {
        [symbol] => Ok(symbol.span.start),
        [] => bail!(
            "the ELF has no variable called {name}; give the interpreter's address, or leave out --interpreter to search"
        ),
        _ => {
            let choices: Vec<String> = found
                .iter()
                .map(|symbol| format!("{} ({})", symbol.span.start, symbol.name()))
                .collect();
            bail!(
                "several variables are called {name}; give one of their addresses: {}",
                choices.join(", ")
            )
        }
    }
}
