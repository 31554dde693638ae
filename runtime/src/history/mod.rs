//! The ops seen so far, and what each did to the arena.

use bytes::Bytes;

use crate::ids::{Address, OpId, Span};
use crate::memory::MemoryImage;

/// A position is a number of steps taken: 0 is before the first op, and at `n` the op of
/// `steps[n - 1]` has just returned, so its inputs and outputs are both valid.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The arena at position 0, as far as it was read.
    pub start: MemoryImage,
    /// In the order in which ops returned: an IF comes after the ops of its branch.
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub op: OpId,
    /// Counts the Invoke() calls seen, from 0.
    pub invocation: usize,
    /// The `TfLiteStatus` that the op returned; 0 is success.
    pub status: u32,
    pub cycles: Option<u64>,
    /// Bytes that are new since the step before, the application's writes to the inputs included.
    pub changes: Vec<(Address, Bytes)>,
}

impl History {
    /// The bytes of `span` at `position`, or `None` when some were never read.
    pub fn read(&self, position: usize, span: Span) -> Option<Bytes> {
        let mut image = self.start.clone();
        for (address, bytes) in self
            .steps
            .iter()
            .take(position)
            .flat_map(|step| &step.changes)
        {
            if span
                .intersection(Span::new(*address, bytes.len() as u64))
                .is_some()
            {
                image.insert(*address, bytes.clone());
            }
        }
        image.get(span)
    }
}
