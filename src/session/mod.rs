//! A live target, owned by one thread that takes commands and sends events.

mod protocol;

pub use protocol::{Command, Event, RunState};
