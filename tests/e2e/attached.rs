//! Firmware that runs behind a probe or a GDB server, and what a recording of it holds.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use arenaprobe::source::Opened;
use arenaprobe_runtime::history::History;
use arenaprobe_runtime::ids::{BufferId, TensorId};
use fixtures::bridge::{Bridge, Leftovers, Options};
use fixtures::{Machine, Scenario, truth};
use tempfile::TempDir;

use crate::routes::{by_gdb, by_probe, under_way};
use crate::support::{Arenaprobe, arenaprobe};

/// Far more than anything takes, also on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The verdicts for healthy firmware whose scratch requests are gone.
pub const FITS: &[&str] = &["match", "consistent"];

#[derive(Clone, Copy, Debug)]
pub enum Route {
    Probe,
    Gdb,
}

pub const ROUTES: [Route; 2] = [Route::Probe, Route::Gdb];

pub struct Attached {
    bridge: Option<Bridge>,
    pub machine: Machine,
    /// The ELF and the target's flags.
    pub arguments: Vec<OsString>,
    pub directory: TempDir,
}

impl Attached {
    pub fn by(route: Route, scenario: &Scenario) -> Self {
        let options = matches!(route, Route::Probe).then(Options::default);
        Self::to(under_way(scenario).0, options)
    }

    pub fn by_probe(scenario: &Scenario, options: Options) -> Self {
        Self::to(under_way(scenario).0, Some(options))
    }

    /// Through a probe with these options, or else through GDB.
    pub fn to(machine: Machine, options: Option<Options>) -> Self {
        let (bridge, flags) = options.map(|options| by_probe(&machine, options)).unzip();
        let flags = flags.map_or(by_gdb(&machine).to_vec(), Vec::from);
        let arguments =
            std::iter::once(machine.elf.clone().into()).chain(flags.into_iter().map(Into::into));
        Self {
            bridge,
            arguments: arguments.collect(),
            machine,
            directory: TempDir::new().unwrap(),
        }
    }

    pub fn bridge(&self) -> &Bridge {
        self.bridge.as_ref().unwrap()
    }

    /// Gives `flag` another value.
    pub fn with(mut self, flag: &str, value: &str) -> Self {
        match self.arguments.iter().position(|argument| argument == flag) {
            Some(position) => self.arguments[position + 1] = value.into(),
            None => self.arguments.extend([flag.into(), value.into()]),
        }
        self
    }

    pub fn command(&self, name: &str) -> Arenaprobe {
        arenaprobe!(name).args(&self.arguments)
    }

    pub fn notes(&self) -> String {
        self.command("report").json()["notes"].to_string()
    }

    pub fn file(&self) -> PathBuf {
        self.directory.path().join("run.arena")
    }

    pub fn record(&self, flags: &[&str]) -> Arenaprobe {
        let record = self
            .command("record")
            .arg("-o")
            .arg(self.file())
            .args(flags);
        if flags.contains(&"--timeout") {
            record
        } else {
            record.args(["--timeout", "120"])
        }
    }

    pub fn recording(&self) -> Opened {
        arenaprobe::recording::open(std::fs::read(self.file()).unwrap().into(), &[]).unwrap()
    }

    pub fn truth(&self) -> fixtures::Truth {
        self.machine
            .wait_until(|truth| truth.invocations() > 0 || truth.outcome.is_some())
            .unwrap()
    }

    /// Nothing is set in the core, and the firmware goes on calling Invoke().
    #[track_caller]
    pub fn assert_left_alone(&self) {
        if let Some(bridge) = &self.bridge {
            assert_eq!(bridge.leftovers().unwrap(), Leftovers::NONE);
            assert_eq!(bridge.take_counters().writes, 0);
        }
        self.machine.wait_for_invoke().unwrap();
        self.machine.wait_for_invoke().unwrap();
    }
}

pub fn named(name: &str) -> Scenario {
    Scenario::named(name).unwrap()
}

pub fn history(recording: &Opened) -> &History {
    &recording.history.as_ref().unwrap().1
}

/// The ops in the order in which they returned, as in "0 1:0 1".
pub fn ops(history: &History) -> String {
    let ops: Vec<String> = history
        .steps
        .iter()
        .map(|step| step.op.to_string())
        .collect();
    ops.join(" ")
}

/// The recording has the ops that the firmware traced, in their order, each with its outputs.
#[track_caller]
pub fn assert_steps_as(recording: &Opened, traced: &[truth::Op]) {
    let (index, history) = recording.history.as_ref().unwrap();
    let interpreter = &recording.snapshot.interpreters[*index];
    let stepped: Vec<_> = history
        .steps
        .iter()
        .map(|step| (step.op.subgraph, step.op.index))
        .collect();
    assert_eq!(
        stepped,
        Vec::from_iter(traced.iter().map(|op| (op.subgraph, op.op)))
    );
    for (position, op) in (1..).zip(traced) {
        for output in op.outputs.iter().filter(|output| !output.data.is_empty()) {
            let id = TensorId {
                subgraph: op.subgraph,
                index: output.index,
            };
            let span = interpreter
                .buffer(BufferId::Tensor(id))
                .unwrap()
                .span()
                .unwrap();
            assert!(
                history.read(position, span).unwrap() == output.data,
                "{id} after step {position}"
            );
        }
    }
}

/// The last step left the outputs that the firmware printed after its first Invoke().
#[track_caller]
pub fn assert_ends_as(recording: &Opened, truth: &truth::Interpreter) {
    let history = history(recording);
    assert!(!truth.outputs().is_empty());
    for output in truth.outputs() {
        let tensor = truth
            .tensors
            .iter()
            .find(|it| (it.subgraph, it.index) == (0, output.index))
            .unwrap();
        let span = arenaprobe_runtime::ids::Span::new(tensor.address.into(), tensor.bytes.into());
        assert_eq!(
            history.read(history.steps.len(), span).unwrap(),
            output.data
        );
    }
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "waited in vain");
        std::thread::sleep(Duration::from_millis(10));
    }
}
