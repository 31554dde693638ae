//! What the screen and the target's thread say to each other.

use arenaprobe_runtime::history::Step;
use arenaprobe_runtime::ids::{Address, OpId};
use arenaprobe_runtime::memory::MemoryImage;
use bytes::Bytes;

use crate::source::Opened;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// Run the next op, with any subgraph that it calls.
    Next,
    /// Run the next op, or the first op of the subgraph that it calls.
    StepInto,
    /// Step until this op has run.
    RunTo(OpId),
    /// Step to the end of this Invoke().
    Finish,
    /// Step until a breakpoint, or run freely when there is none.
    Continue,
    /// Stop stepping, or stop a free run at the next Invoke().
    Pause,
    /// Step the interpreter at this index of the snapshot from now on.
    Select(usize),
    Reconnect,
    /// Remove the breakpoints, leave the core as it was found, and end the thread.
    Detach,
}

#[derive(Clone, Debug)]
pub enum Event {
    State(RunState),
    /// A new snapshot; its `history` is `None`, as that is sent in the events below.
    Inspected(Box<Opened>),
    /// A new history begins for the interpreter at this index, with these bytes at position 0.
    HistoryStarted {
        interpreter: usize,
        start: MemoryImage,
    },
    /// An op has returned. Its changes follow, so that the map need not wait for them.
    Stepped(Step),
    /// More changes of the last step.
    Changed(Vec<(Address, Bytes)>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunState {
    /// As in "attaching" or "waiting for Invoke()".
    Waiting(String),
    /// Halted, for a reason such as "after AllocateTensors()".
    Stopped(String),
    Stepping,
    Running,
    /// A fault, a reset or a failed op: what happened and what to do. The link still works.
    Trouble(String),
    /// The link is gone or was never made: why, and what to do.
    Disconnected(String),
}
