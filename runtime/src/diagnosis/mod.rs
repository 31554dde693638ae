//! Findings: what is wrong with an interpreter, the evidence, and the fix.

mod calls;
mod checks;
mod crash;
mod failure;
mod finding;
pub mod log;
mod minimum;
mod peek;
mod progress;
pub mod replay;
mod resolver;
mod stack;
pub mod tail;
mod usage;

pub use calls::{AllocatorCall, allocator_calls, calls_in_use};
pub use checks::with_margin;
pub use crash::is_abort;
pub use failure::{Caught, Cause, Failure};
pub use finding::{Code, Finding, Severity, Stage};
pub use minimum::{Basis, Minimum, Peak, minimum_arena};
pub use peek::{peek, wanted_memory};
pub(crate) use stack::main_stack;
pub use usage::{Pool, Refusal, Usage};

use self::log::Log;
use self::replay::Replay;
use self::tail::TailMap;
use crate::firmware::{Elf, Firmware};
use crate::history::History;
use crate::ids::{Address, OpId};
use crate::layout::StructLayout;
use crate::memory::MemoryImage;
use crate::model::Model;
use crate::snapshot::{Interpreter, Snapshot, TargetState};

pub const DEFAULT_MARGIN_PERCENT: u32 = 10;
/// No microcontroller has this much RAM, so a larger size is a mistake and not a need.
pub const ABSURD_BYTES: u64 = 1 << 28;

/// All that a diagnosis can draw on.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub snapshot: &'a Snapshot,
    pub memory: &'a MemoryImage,
    pub firmware: Option<&'a Firmware>,
    /// For source lines, which a recording lacks.
    pub elf: Option<&'a Elf>,
    pub log: Option<&'a Log>,
    pub replays: &'a [Replay],
    pub caught: Option<&'a Caught>,
    /// What `Elf::tensor_layouts` gives, which takes too long to ask for each time.
    pub tensor_layouts: &'a [(String, StructLayout)],
    /// The steps of the interpreter at this index.
    pub history: Option<(usize, &'a History)>,
    pub margin_percent: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// The root cause first.
    pub findings: Vec<Finding>,
    /// Those of the snapshot, then those without a model. A log alone counts as one.
    pub interpreters: Vec<Assessment>,
}

#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub address: Option<Address>,
    pub minimum: Option<Minimum>,
    pub failure: Option<Failure>,
    pub tail: Option<TailMap>,
    /// Why the firmware's own code could not be asked, when that was tried.
    pub replay_problem: Option<String>,
}

impl Assessment {
    /// How the minimum is known, and what sets it.
    pub fn about_minimum(&self, model: Option<&Model>) -> Option<String> {
        let minimum = self.minimum.as_ref()?;
        let mut sentences = vec![minimum.how_known()];
        sentences.extend(
            minimum
                .set_by
                .map(|peak| format!("It is set by {}.", peak.describe(model))),
        );
        sentences.extend(
            self.replay_problem
                .as_ref()
                .map(|why| format!("Replay was not possible: {why}.")),
        );
        Some(sentences.join(" "))
    }
}

impl Diagnosis {
    /// For a finding about an arena that ran out: the arena then, and how many bytes were missing.
    pub fn moment_of(&self, finding: &Finding) -> Option<(Usage, Option<u64>)> {
        let failure = self
            .interpreters
            .get(finding.interpreter?)?
            .failure
            .as_ref()?;
        let usage = failure
            .usage
            .filter(|usage| finding.code == Code::ArenaTooSmall && usage.tail > 0)?;
        Some((usage, failure.refusal.and_then(|refusal| refusal.missing)))
    }

    pub fn count(&self, severity: Severity) -> usize {
        let findings = self.findings.iter();
        findings
            .filter(|finding| finding.severity == severity)
            .count()
    }
}

/// An interpreter that lies in a target, with what has been worked out about it.
struct Patient<'a> {
    index: usize,
    interpreter: &'a Interpreter,
    target: &'a TargetState,
    replay: Option<&'a Replay>,
    assessment: &'a Assessment,
}

impl Case<'_> {
    fn replay_of(&self, target: &TargetState) -> Option<&Replay> {
        let mut replays = self.replays.iter();
        replays.find(|replay| replay.interpreter == target.object.start)
    }

    fn targets(&self) -> impl Iterator<Item = (usize, &TargetState)> {
        self.snapshot.targets().enumerate()
    }
}

pub fn diagnose(case: &Case<'_>) -> Diagnosis {
    let snapshot = case.snapshot;
    let whole = snapshot.interpreters.iter().map(|one| assess(case, one));
    let rest = snapshot.without_model.iter().map(|one| Assessment {
        address: Some(one.target.object.start),
        ..Assessment::default()
    });
    let mut interpreters: Vec<Assessment> = whole.chain(rest).collect();
    if let (Some(log), true) = (case.log, interpreters.is_empty()) {
        interpreters.push(log::assess(log, None));
    }
    let mut findings = checks::run(case, &interpreters);
    let logged = log::findings(case, &interpreters, &findings);
    findings.extend(logged);
    finding::order_by_cause(&mut findings);
    Diagnosis {
        findings,
        interpreters,
    }
}

fn assess(case: &Case<'_>, interpreter: &Interpreter) -> Assessment {
    let Some(target) = &interpreter.target else {
        return match case.log {
            Some(log) => log::assess(log, Some(interpreter)),
            None => Assessment {
                minimum: Some(minimum_arena(case.snapshot, interpreter)),
                ..Assessment::default()
            },
        };
    };
    let replay = case.replay_of(target);
    let failure = failure::of(case, interpreter, target);
    let replayed = replay.and_then(Replay::minimum);
    Assessment {
        address: Some(target.object.start),
        minimum: replayed
            .or_else(|| Some(minimum::after(failure.as_ref(), case.snapshot, interpreter))),
        failure,
        tail: TailMap::of(interpreter, replay),
        replay_problem: replay.and_then(Replay::problem),
    }
}

/// As in "op 1 (CONV_2D)".
pub fn op_label(model: Option<&Model>, op: OpId) -> String {
    model.map_or_else(|| format!("op {op}"), |model| model.op_label(op))
}

/// As in "in the Prepare of op 1 (CONV_2D)".
pub fn place_label(model: Option<&Model>, stage: Stage, op: Option<OpId>) -> String {
    match (stage.has_op(), op) {
        (true, Some(op)) => format!("{} of {}", stage.phrase(), op_label(model, op)),
        (true, None) => format!("{} of an op", stage.phrase()),
        (false, _) => stage.phrase().to_owned(),
    }
}
