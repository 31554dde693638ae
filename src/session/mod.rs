//! A live target, owned by one thread that takes commands and sends events.

mod breakpoint;
mod protocol;

pub use breakpoint::Breakpoint;
pub use protocol::{Command, Event, RunState, Stops};
