//! Memory, builds and cores that are not in the state that they should be in.

use crate::diagnosis::crash::{Crash, is_abort};
use crate::diagnosis::{Case, Code, Finding};
use crate::ids::{Address, BufferId};
use crate::layout::StructLayout;
use crate::snapshot::{Interpreter, Problem, Snapshot, TargetState, Verdict};
use crate::text::counted;

const MOST_LISTED: usize = 5;
/// An access this low is to a member of a null pointer.
const NULL_PAGE: Address = Address(4096);

pub fn damage(target: &TargetState) -> Option<Finding> {
    let first = target.damage.first()?;
    let listed = target.damage.iter().take(MOST_LISTED).map(|damage| {
        format!(
            "At {}, {} is {:#010x}.",
            damage.address, damage.what, damage.value
        )
    });
    let more = target.damage.len().saturating_sub(MOST_LISTED);
    Some(
        Finding::new(Code::DamagedTail, format!("The runtime's own data has been overwritten, starting with {}.", first.what))
            .citing(listed)
            .citing((more > 0).then(|| format!("{} cannot be right either.", counted(more, "more word"))))
            .fix(format!("Find the writer: step with --guard, or put a watchpoint on {}. Likely ones are a write past an input tensor, a kernel that overruns a buffer, and other code that uses the arena.", first.address)),
    )
}

pub fn mismatch(interpreter: &Interpreter) -> Option<Finding> {
    let check = interpreter
        .cross_check
        .as_ref()
        .filter(|check| check.verdict == Verdict::Mismatch)?;
    let tensor = match check.problems.first() {
        Some(
            Problem::Moved {
                buffer: BufferId::Tensor(id),
                ..
            }
            | Problem::Overlap {
                first: BufferId::Tensor(id),
                ..
            }
            | Problem::LeavesHead {
                buffer: BufferId::Tensor(id),
            },
        ) => Some(*id),
        _ => None,
    };
    let finding = Finding::new(Code::PlanMismatch, "The target's layout is not the plan that its model gives.")
        .because(check.summary.clone())
        .fix("Check that the model given is the one that runs. If so, something has changed the tensor table, or the firmware has a planner of its own; `report` shows both layouts.");
    Some(Finding { tensor, ..finding })
}

pub fn tensor_layouts(units: &[(String, StructLayout)]) -> Option<Finding> {
    // Sizes of members can be missing from one unit's DWARF and present in another's.
    let shape = |layout: &StructLayout| {
        (
            layout.bytes,
            ["data", "dims", "type", "bytes"]
                .map(|name| layout.fields.get(name).map(|field| field.offset)),
        )
    };
    let mut groups: Vec<(StructLayout, Vec<String>)> = Vec::new();
    for (unit, layout) in units {
        let file = unit
            .rsplit(['/', '\\'])
            .next()
            .unwrap_or_default()
            .to_owned();
        match groups
            .iter_mut()
            .find(|(known, _)| shape(known) == shape(layout))
        {
            Some((_, units)) => units.push(file),
            None => groups.push((layout.clone(), vec![file])),
        }
    }
    groups.sort_by_key(|(_, units)| units.len());
    let is_static = |layout: &StructLayout| !layout.fields.contains_key("name");
    let evidence = groups.iter().map(|(layout, units)| {
        let more = units.len().saturating_sub(MOST_LISTED);
        let more = if more > 0 {
            format!(" and {more} more")
        } else {
            String::new()
        };
        let flag = if is_static(layout) { "with" } else { "without" };
        let data = layout.fields.get("data").map_or(0, |field| field.offset);
        format!(
            "{} bytes, data at offset {data}, {flag} TF_LITE_STATIC_MEMORY: {}{more}.",
            layout.bytes,
            units[..units.len().min(MOST_LISTED)].join(", ")
        )
    });
    let [(first, _), (second, _), ..] = &groups[..] else {
        return None;
    };
    let fix = if is_static(first) == is_static(second) {
        "Compile the application and the library against the same TFLM headers, with the same -fshort-enums setting."
    } else {
        "Define TF_LITE_STATIC_MEMORY for every file that includes a TFLM header, or for none."
    };
    Some(
        Finding::new(Code::TensorLayoutMismatch, "Parts of the firmware disagree about TfLiteTensor's layout, so input() and output() are misread.")
            .citing(evidence)
            .fix(fix),
    )
}

pub fn crashed(case: &Case<'_>, crash: &Crash) -> Finding {
    let functions = crash.functions(case);
    let outside_abort = functions
        .iter()
        .rposition(|symbol| is_abort(symbol))
        .map_or(0, |last| last + 1);
    let mut names = functions[outside_abort..]
        .iter()
        .map(|symbol| symbol.name());
    let Some(fault) = crash.fault else {
        let callers: Vec<String> = names.take(MOST_LISTED).collect();
        return Finding::new(Code::Abort, "The firmware has called abort(), as TFLM does when one of its own checks fails.")
            .citing((!callers.is_empty()).then(|| format!("Return addresses lead to {}.", callers.join(", "))))
            .fix("Mend the cause above if there is one. Otherwise look for the TFLITE_DCHECK or assert in the first of those functions.");
    };
    let function = crash
        .pc
        .and_then(|pc| case.firmware?.symbols.at(pc))
        .and_then(|_| names.next());
    let place = match (function, crash.pc) {
        (Some(function), _) => format!(" in {function}"),
        (None, Some(pc)) => format!(" at {pc}"),
        (None, None) => String::new(),
    };
    let line = crash
        .pc
        .map(|pc| match case.elf.and_then(|elf| elf.source_line(pc)) {
            Some(line) => format!("The faulting instruction is at {pc}, {line}."),
            None => format!("The faulting instruction is at {pc}."),
        });
    let address = crash.address.map(|address| match address < NULL_PAGE {
        true => format!(
            "It accessed {address}, through a null pointer such as a refused allocation returns."
        ),
        false => format!("It accessed {address}."),
    });
    let callers: Vec<String> = names.take(MOST_LISTED).collect();
    Finding::new(Code::HardFault, format!("The core took a {fault}{place}."))
        .citing(line)
        .citing(address)
        .citing(crash.evidence.clone())
        .citing((!callers.is_empty()).then(|| {
            format!(
                "Return addresses on its stack lead to {}.",
                callers.join(", ")
            )
        }))
        .fix("Mend the cause above if there is one. Otherwise start from that instruction.")
}

pub fn missing_memory(snapshot: &Snapshot) -> Option<Finding> {
    let spans: Vec<String> = snapshot
        .missing
        .iter()
        .take(MOST_LISTED)
        .map(ToString::to_string)
        .collect();
    (!spans.is_empty()).then(|| {
        Finding::new(
            Code::MemoryMissing,
            "Some memory could not be read, so not everything was checked.",
        )
        .because(format!("Missing: {}.", spans.join(", ")))
        .fix("Dump those ranges too, and add them to the inputs.")
    })
}
