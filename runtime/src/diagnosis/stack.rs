//! The main stack: where it lies, and what can be read from it without unwinding.

use super::crash::is_abort;
use super::peek::peek;
use crate::firmware::{Firmware, Symbol, SymbolKind};
use crate::ids::{Address, Span, WORD};
use crate::layout::names::SINGLE_ARENA;
use crate::layout::{Layouts, USUAL_TOP_BYTES};
use crate::memory::MemoryImage;
use crate::registers::{Architecture, Registers};

/// What the common linker scripts call its ends, the surest names first.
const TOP_NAMES: [&str; 9] = [
    "__StackTop",
    "_estack",
    "__stack_top",
    "_stack_top",
    "__stack",
    "__initial_sp",
    "_vStackTop",
    "__stack_end__",
    "_sp",
];
const BOTTOM_NAMES: [&str; 7] = [
    "__StackBottom",
    "__StackLimit",
    "_sstack",
    "__stack_bottom",
    "_stack_bottom",
    "__stack_limit",
    "__stack_start__",
];
const SECTION_NAMES: [&str; 2] = [".stack", "STACK"];
/// Enough for a fault handler's frames and AllocateTensors()'s together.
const BYTES_READ: u64 = 2048;
const TAIL_BYTES_READ: u64 = 512;

fn label(firmware: &Firmware, names: &[&str]) -> Option<Address> {
    let found = names.iter().find_map(|name| firmware.symbols.exactly(name));
    found.map(|symbol| symbol.span.start)
}

/// Memory that is certainly the main stack's. An RTOS task's stack is never in it.
pub fn main_stack(firmware: &Firmware) -> Option<Span> {
    let mut sections = firmware.sections.iter();
    let section = sections.find(|section| SECTION_NAMES.contains(&section.name.as_str()));
    let Some(top) = label(firmware, &TOP_NAMES) else {
        return section.map(|section| section.span);
    };
    // Without a heap, all from the last variable up is stack; with one, only what is reserved.
    let data_ends = firmware.writable_spans().map(Span::end);
    let above_data = data_ends.filter(|end| *end < top).max();
    let has_heap = label(firmware, &["_sbrk", "sbrk", "_sbrk_r", "malloc"]).is_some();
    let reserved = label(firmware, &["_Min_Stack_Size", "__stack_size"])
        .map(|size| top.saturating_sub(size.0));
    let bottom = label(firmware, &BOTTOM_NAMES)
        .or(section.map(|section| section.span.start))
        .or(above_data.filter(|_| !has_heap))
        .or(reserved)?;
    Some(Span::between(bottom, top)).filter(|stack| !stack.is_empty())
}

/// The newest frames above `sp`.
pub fn above(sp: Address, firmware: Option<&Firmware>) -> Span {
    let wanted = Span::new(sp, BYTES_READ);
    let section = firmware
        .and_then(|firmware| firmware.section_at(sp))
        .map(|section| section.span);
    let top = firmware
        .and_then(|firmware| label(firmware, &TOP_NAMES))
        .filter(|top| *top >= sp);
    let end = top.or(section.map(Span::end)).unwrap_or(wanted.end());
    Span::between(sp, end.min(wanted.end()))
}

/// Where to look when there is no stack pointer.
pub fn oldest_frames(stack: Span) -> Span {
    Span::between(
        stack.end().saturating_sub(2 * BYTES_READ).max(stack.start),
        stack.end(),
    )
}

pub fn in_use(registers: &Registers, firmware: Option<&Firmware>) -> Vec<Span> {
    let named = ["sp", "msp", "psp"]
        .into_iter()
        .filter_map(|name| registers.get(name));
    let in_ram =
        |value: &u32| firmware.is_some_and(|firmware| firmware.is_writable((*value).into()));
    let pointers = named
        .filter(|value| *value != 0)
        .chain(registers.get("r0").filter(in_ram));
    pointers.map(|sp| above(sp.into(), firmware)).collect()
}

/// The top of a tail, from its `MicroAllocator`, above which lie only the planner and the buffer
/// allocator.
pub fn around_allocator(allocator: Address) -> Span {
    Span::between(
        allocator.saturating_sub(TAIL_BYTES_READ),
        allocator + USUAL_TOP_BYTES,
    )
}

/// The function that a return address leads back into.
pub fn caller(firmware: &Firmware, value: u64) -> Option<&Symbol> {
    let is_thumb = value % 2 == 1;
    let address = Address(value).instruction();
    // After a call that does not return, the address may be that of the next function.
    let symbol = firmware.symbols.at(address.saturating_sub(1))?;
    let fits = is_thumb == (firmware.architecture == Architecture::Arm);
    (fits && symbol.kind == SymbolKind::Function).then_some(symbol)
}

/// Where code starts at address 0, any small odd number points into a function. A real return
/// address comes after Thumb's `bl` or `blx`; without the code, that cannot be told.
fn may_follow_call(firmware: &Firmware, memory: &MemoryImage, value: u64) -> bool {
    let call = Span::new(Address(value).instruction().saturating_sub(WORD), WORD);
    match memory.get(call).as_deref() {
        Some(&[_, first_high, second_low, second_high])
            if firmware.architecture == Architecture::Arm =>
        {
            let is_bl = first_high & 0xf8 == 0xf0 && second_high & 0xd0 == 0xd0;
            is_bl || (second_high == 0x47 && second_low & 0x87 == 0x80)
        }
        _ => true,
    }
}

/// The functions that return addresses in `span` lead to. Some may be left from earlier calls.
pub fn callers<'a>(
    firmware: &'a Firmware,
    memory: &MemoryImage,
    span: Span,
) -> Vec<(Address, &'a Symbol)> {
    let mut returns: Vec<(Address, &Symbol)> = Vec::new();
    for (at, value) in memory.words(span) {
        let Some(symbol) =
            caller(firmware, value).filter(|_| may_follow_call(firmware, memory, value))
        else {
            continue;
        };
        // The start of the next function is more likely a pointer to it, except around abort(),
        // whose calls come last.
        let around_abort =
            is_abort(symbol) || returns.last().is_some_and(|(_, last)| is_abort(last));
        if around_abort || symbol.span.contains(Address(value).instruction()) {
            returns.push((at, symbol));
        }
    }
    returns
}

/// The arena of a buffer allocator that `Create` has built on the stack and failed to move into it.
pub fn arena_left_on(
    stack: Span,
    firmware: &Firmware,
    memory: &MemoryImage,
    layouts: &Layouts,
) -> Option<Span> {
    let classes = [
        SINGLE_ARENA,
        "SimpleMemoryAllocator",
        "RecordingSingleArenaBufferAllocator",
    ];
    let vtables: Vec<Span> = classes
        .iter()
        .filter_map(|class| Some(firmware.symbols.vtable(class)?.span))
        .collect();
    memory.words(stack).find_map(|(at, value)| {
        vtables
            .iter()
            .find(|vtable| vtable.start + 2 * WORD == Address(value))?;
        let field = |name| peek(memory, layouts, SINGLE_ARENA, at, name).map(Address);
        let span = Span::between(field("buffer_head_")?, field("buffer_tail_")?);
        (field("head_")? == span.start).then_some(span)
    })
}
