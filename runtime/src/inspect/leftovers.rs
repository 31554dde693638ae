//! Telling live interpreters from those that an earlier boot or a dead frame left in RAM.

use super::Clues;
use super::decode::Decoded;
use super::search::Haystack;
use crate::firmware::SymbolKind;
use crate::ids::{Address, Span};
use crate::snapshot::TargetState;

/// How far from the stack pointer memory still counts as that stack.
const STACK_REACH: u64 = 32 * 1024;

/// How sure it is that the firmware still uses an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Liveness {
    BelowStackPointer,
    Unreferenced,
    /// Something points to it that may itself be left over.
    Referenced,
    /// A variable or a live frame holds it, or points to it. Start-up clears variables.
    Live,
}

/// Drops an interpreter only for cause: it belongs to other firmware, or a surer one contradicts
/// it. Each gets a note.
pub fn remove(
    found: Vec<Decoded>,
    haystack: &Haystack,
    clues: &Clues,
    notes: &mut Vec<String>,
) -> Vec<Decoded> {
    if found.len() < 2 {
        return found;
    }
    let ranks: Vec<Liveness> = found
        .iter()
        .map(|one| liveness(one.target.object, haystack, clues))
        .collect();
    let is_leftover = |index: usize| {
        let one = &found[index];
        (0..found.len())
            .filter(|other| *other != index)
            .any(|other| {
                let (rival, surer) = (&found[other], ranks[other] > ranks[index]);
                let foreign = one.matches_elf == Some(false) && rival.matches_elf == Some(true);
                let twin = same_tables(&one.target, &rival.target)
                    && (surer || (ranks[other] == ranks[index] && precedes(rival, one)));
                let doubtful =
                    ranks[index] <= Liveness::Unreferenced || ranks[other] == Liveness::Live;
                let broken = one.model.is_err() || !one.target.damage.is_empty();
                foreign
                    || twin
                    || (surer && doubtful && (broken || contend(&one.target, &rival.target)))
            })
    };
    let verdicts: Vec<bool> = (0..found.len()).map(is_leftover).collect();
    if verdicts.iter().all(|leftover| *leftover) {
        return found;
    }
    let kept = found.into_iter().zip(verdicts).filter_map(|(one, leftover)| {
        if leftover {
            let address = one.target.object.start;
            notes.push(format!("What looks like an interpreter at {address} was passed over as a leftover; --interpreter {address} reads it."));
        }
        (!leftover).then_some(one)
    });
    kept.collect()
}

/// Of two equally sure objects with the same tables, a copy is the later and so the one in use.
fn precedes(rival: &Decoded, one: &Decoded) -> bool {
    let key = |decoded: &Decoded| {
        (
            decoded.target.copied_from.is_some(),
            decoded.target.object.start,
        )
    };
    key(rival) > key(one)
}

fn same_tables(one: &TargetState, other: &TargetState) -> bool {
    let table = |target: &TargetState| {
        target
            .subgraphs
            .first()
            .and_then(|tables| tables.tensor_table)
    };
    let same_model = one.model_address == other.model_address;
    let is_copy =
        one.copied_from == Some(other.object.start) || other.copied_from == Some(one.object.start);
    is_copy || (same_model && table(one).is_some() && table(one) == table(other))
}

/// Whether they claim the same bytes without sharing an allocator as TFLM allows.
fn contend(one: &TargetState, other: &TargetState) -> bool {
    let (Some(first), Some(second)) = (&one.arena, &other.arena) else {
        return false;
    };
    let shared = one.allocator == other.allocator && one.shares_allocator && other.shares_allocator;
    !shared
        && first.spans().any(|span| {
            second
                .spans()
                .any(|rival| rival.intersection(span).is_some())
        })
}

fn liveness(object: Span, haystack: &Haystack, clues: &Clues) -> Liveness {
    let sp = clues
        .registers
        .as_ref()
        .and_then(|registers| registers.sp());
    let symbol = |address: Address| {
        clues
            .firmware
            .as_ref()?
            .symbols
            .at(address)
            .filter(|symbol| symbol.kind == SymbolKind::Object)
    };
    let is_stack = |address: Address| {
        symbol(address).is_none_or(|array| sp.is_some_and(|sp| array.span.contains(sp)))
    };
    let in_live_frame = |address: Address| {
        is_stack(address) && sp.is_some_and(|sp| Span::new(sp, STACK_REACH).contains(address))
    };
    let in_dead_frame = |address: Address| {
        is_stack(address)
            && sp.is_some_and(|sp| {
                Span::between(sp.saturating_sub(STACK_REACH), sp).contains(address)
            })
    };
    // A large array is a heap or a task's stack, whose contents nothing vouches for.
    let in_variable = |address: Address| {
        symbol(address).is_some_and(|symbol| symbol.span.bytes <= object.bytes * 2)
    };
    let mut pointers = haystack.find(|_, [word]| Address::from(word) == object.start);
    pointers.retain(|pointer| !object.contains(*pointer) && !in_dead_frame(*pointer));
    let in_register = clues
        .registers
        .iter()
        .flat_map(|registers| registers.0.values())
        .any(|value| Address::from(*value) == object.start);
    let mut holders = pointers.iter().copied().chain([object.start]);
    if in_register || holders.any(|holder| in_variable(holder) || in_live_frame(holder)) {
        Liveness::Live
    } else if !pointers.is_empty() {
        Liveness::Referenced
    } else if in_dead_frame(object.start) {
        Liveness::BelowStackPointer
    } else {
        Liveness::Unreferenced
    }
}
