//! Reading the few words that diagnosis needs and a snapshot lacks.

use super::{resolver, stack};
use crate::firmware::Firmware;
use crate::ids::{Address, Span};
use crate::layout::{Layouts, VARIABLE_TABLE_BYTES};
use crate::memory::MemoryImage;
use crate::snapshot::Snapshot;

/// More than any kernel's temporary tensors take before their zero points.
const TEMP_BYTES_READ: u64 = 16 * 1024;

/// A word-sized field of the struct `name` at `address`.
pub fn peek(
    memory: &MemoryImage,
    layouts: &Layouts,
    name: &str,
    address: Address,
    field: &str,
) -> Option<u64> {
    memory.word(address + layouts.field(name, field)?.offset)
}

pub fn temp_in_use(temp: Span) -> Span {
    Span::new(temp.start, temp.bytes.min(TEMP_BYTES_READ))
}

/// What to read from a live target, beyond the snapshot's needs, before letting go of it. Some of
/// it may not be readable.
pub fn wanted_memory(snapshot: &Snapshot, firmware: Option<&Firmware>) -> Vec<Span> {
    let mut wanted = Vec::new();
    for target in snapshot.targets() {
        wanted.extend(resolver::likely_spans(target, firmware));
        wanted.extend(
            target
                .resource_variables
                .map(|at| Span::new(at, VARIABLE_TABLE_BYTES)),
        );
        wanted.extend(target.arena.as_ref().map(|arena| temp_in_use(arena.temp)));
        let damaged = target
            .allocator
            .non_null()
            .filter(|_| !target.damage.is_empty());
        wanted.extend(damaged.map(stack::around_allocator));
    }
    if let Some(registers) = &snapshot.registers {
        wanted.extend(stack::in_use(registers, firmware));
    }
    wanted
}
