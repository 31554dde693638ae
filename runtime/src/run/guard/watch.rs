//! What to read around each op, and what changed in it.

use crate::base::ids::{Span, WORD};
use crate::base::memory::{Memory, MemoryError, MemoryImage};
use crate::snapshot::{Arena, Interpreter};
use crate::tflm::layout::VARIABLE_BYTES;

/// How far to look on each side of an arena.
const MARGIN: u64 = 64;

/// The arena's memory, and the margins beside it.
pub fn watched(arena: &Arena) -> (Vec<Span>, Vec<Span>) {
    let inside = Span::merge(arena.spans(), 0);
    let beside = inside.iter().flat_map(|span| {
        [
            Span::between(span.start.saturating_sub(MARGIN), span.start),
            Span::new(span.end(), MARGIN),
        ]
    });
    let margins = Span::without(beside, inside.iter().copied());
    (inside, margins)
}

/// Reads the array of `MicroResourceVariables`, which may lie in an arena of its own. The values that
/// it points to are in the interpreter's tail.
pub fn resource_table(
    interpreter: &Interpreter,
    memory: &mut dyn Memory,
) -> Result<Option<Span>, MemoryError> {
    const MOST_ENTRIES: u32 = 4096;
    let Some(object) = interpreter
        .target
        .as_ref()
        .and_then(|target| target.resource_variables)
    else {
        return Ok(None);
    };
    let (array, count) = (
        memory.read_pointer(object)?,
        memory.read_word(object + WORD)?,
    );
    let table = Span::new(array, u64::from(count.min(MOST_ENTRIES)) * VARIABLE_BYTES);
    memory.read_span(table).map(|_| Some(table))
}

/// The runs of bytes that both images hold, and in which they differ.
pub fn differences(before: &MemoryImage, after: &MemoryImage) -> Vec<Span> {
    const BLOCK: usize = 256;
    let mut runs: Vec<Span> = Vec::new();
    for (start, new) in after.segments() {
        for (from, old) in before.parts(Span::new(start, new.len() as u64)) {
            let new = &new[(from.0 - start.0) as usize..];
            // Most memory is unchanged, and whole blocks compare faster than their bytes.
            let blocks = (0..)
                .step_by(BLOCK)
                .zip(old.chunks(BLOCK).zip(new[..old.len()].chunks(BLOCK)));
            let changed = blocks.filter(|(_, (old, new))| old != new);
            let pairs = changed.flat_map(|(at, (old, new))| (at..).zip(old.iter().zip(new)));
            for (offset, _) in pairs.filter(|(_, (old, new))| old != new) {
                match runs.last_mut() {
                    Some(run) if run.end() == from + offset => run.bytes += 1,
                    _ => runs.push(Span::new(from + offset, 1)),
                }
            }
        }
    }
    runs
}
