//! `report` as text: the long tables first, so that the summary is what stays on the screen.

use arenaprobe_runtime::ids::{BufferId, Span};
use arenaprobe_runtime::layout::LayoutSource;
use arenaprobe_runtime::occupancy::Occupancy;
use arenaprobe_runtime::snapshot::{
    Arena, Buffer, Certainty, FoundBy, Interpreter, Region, TargetState,
};
use arenaprobe_runtime::text::{counted, grouped};

use super::columns::Columns;
use crate::source::Opened;

/// More of one kind than this are counted and not listed.
const MAX_LISTED: usize = 8;

/// The sections for one interpreter, with `more` ahead of the summary.
pub fn interpreter(
    interpreter: &Interpreter,
    occupancy: &Occupancy,
    opened: &Opened,
    more: String,
) -> String {
    let sections = [
        section("Tensors", buffer_table(interpreter)),
        section("Ops", op_table(interpreter, occupancy)),
        more,
        section("Summary", summary(interpreter, occupancy, opened)),
    ];
    sections.concat()
}

pub fn section(title: &str, body: String) -> String {
    format!("\n{title}\n{body}")
}

/// What concerns the snapshot as a whole; empty when there is nothing to say.
pub fn remarks(opened: &Opened) -> String {
    let snapshot = &opened.snapshot;
    let mut lines = snapshot.notes.clone();
    if snapshot.read_while_running {
        lines.push("Read while the core ran, so values that were changing may be torn.".to_owned());
    }
    for without in &snapshot.without_model {
        let reason = without
            .rejection
            .as_deref()
            .unwrap_or("it cannot be read; add its .tflite file");
        lines.push(format!(
            "The interpreter at {} is not shown, for want of its model: {reason}.",
            without.target.object.start
        ));
    }
    for arena in &snapshot.other_arenas {
        let used = grouped(arena.used_bytes());
        lines.push(format!(
            "Another arena, with no interpreter, uses {used} of {}.",
            place_of(arena)
        ));
    }
    if !snapshot.missing.is_empty() {
        let spans = listed(snapshot.missing.iter().map(Span::to_string));
        lines.push(format!(
            "Missing or unreadable: {spans}. Dump that too, up to the arena's end, to see the rest."
        ));
    }
    match lines.is_empty() {
        true => String::new(),
        false => section(
            "Notes",
            lines.iter().map(|line| format!("  {line}\n")).collect(),
        ),
    }
}

fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(MAX_LISTED);
    let rest = (more > 0).then(|| format!("and {more} more"));
    items
        .take(MAX_LISTED)
        .chain(rest)
        .collect::<Vec<String>>()
        .join(", ")
}

fn buffer_table(interpreter: &Interpreter) -> String {
    let offset = if interpreter.cross_check.is_some() {
        ">Host"
    } else {
        ">Offset"
    };
    let mut table = Columns::new([
        "Id",
        "Type",
        "Allocation",
        "Shape",
        ">Bytes",
        ">Pad",
        "Address",
        ">Offset",
        offset,
        "Lives",
        "Name",
    ]);
    let number = |number: Option<u64>| number.map(grouped).unwrap_or_default();
    for buffer in &interpreter.buffers {
        let (element, name) = describe(interpreter, buffer);
        let differs = interpreter.cross_check.is_some()
            && buffer.host_offset.is_some()
            && buffer.host_offset != buffer.target_offset;
        let lives = buffer.lifetime.map(|lifetime| {
            [lifetime.first, lifetime.last]
                .map(|time| interpreter.plan.tick(time))
                .join("..")
        });
        table.row([
            buffer.id.to_string(),
            element.to_owned(),
            buffer.allocation.name().to_owned(),
            buffer
                .shape
                .iter()
                .map(i32::to_string)
                .collect::<Vec<String>>()
                .join("x"),
            buffer.bytes.map_or_else(|| "?".to_owned(), grouped),
            number(
                buffer
                    .bytes
                    .filter(|_| buffer.region == Region::Head)
                    .map(|_| buffer.padding()),
            ),
            buffer
                .address
                .map(|address| address.to_string())
                .unwrap_or_default(),
            number(buffer.target_offset),
            format!(
                "{}{}",
                if differs { "!= " } else { "" },
                number(buffer.host_offset)
            ),
            lives.unwrap_or_default(),
            name,
        ]);
    }
    table.render()
}

fn describe(interpreter: &Interpreter, buffer: &Buffer) -> (&'static str, String) {
    let model = &interpreter.model;
    match buffer.id {
        BufferId::Tensor(id) => model
            .tensor(id)
            .map(|tensor| (tensor.element.name(), tensor.name.clone()))
            .unwrap_or_default(),
        BufferId::Scratch(_) => {
            let owner = buffer
                .owner
                .and_then(|id| Some(format!("for op {id} {}", model.op(id)?.name)));
            ("", owner.unwrap_or_else(|| "owner unknown".to_owned()))
        }
    }
}

fn op_table(interpreter: &Interpreter, occupancy: &Occupancy) -> String {
    const BAR_CELLS: u64 = 24;
    let current = interpreter
        .target
        .as_ref()
        .and_then(|target| target.current_op);
    let mut table = Columns::new([">Op", "Name", ">Live bytes", "", ""]);
    for (id, op) in interpreter.model.ops() {
        let time = occupancy.time_of(id);
        let live = time.and_then(|time| occupancy.live_bytes.get(time).copied());
        let cells = live
            .unwrap_or(0)
            .saturating_mul(BAR_CELLS)
            .div_ceil(occupancy.peak_bytes().max(1));
        let marks = [
            (time == Some(occupancy.peak), "peak"),
            (current == Some(id), "running"),
        ];
        let marks: Vec<&str> = marks
            .into_iter()
            .filter_map(|(applies, mark)| applies.then_some(mark))
            .collect();
        let live = live.map_or_else(|| "never run".to_owned(), grouped);
        table.row([
            id.to_string(),
            op.name.clone(),
            live,
            "#".repeat(cells.min(BAR_CELLS) as usize),
            marks.join(", "),
        ]);
    }
    table.render()
}

fn summary(interpreter: &Interpreter, occupancy: &Occupancy, opened: &Opened) -> String {
    let mut lines: Vec<(&str, String)> = Vec::new();
    if let Some(target) = &interpreter.target {
        lines.extend([
            ("Interpreter", origin(target)),
            ("Layouts", layouts(target)),
            ("State", state(interpreter, target)),
        ]);
        let damage = target.damage.iter().take(MAX_LISTED);
        lines.extend(damage.map(|damage| {
            (
                "Damage",
                format!(
                    "{} at {} is {:#x}",
                    damage.what, damage.address, damage.value
                ),
            )
        }));
    }
    lines.extend(model_lines(interpreter, occupancy, opened));
    lines.extend(arena_lines(interpreter));
    lines.extend(plan_lines(interpreter, occupancy));
    let mut table = Columns::new(["", ""]);
    for (label, text) in lines {
        table.row([label.to_owned(), text]);
    }
    table.render()
}

fn origin(target: &TargetState) -> String {
    let how = match target.found_by {
        FoundBy::Given => "as given",
        FoundBy::Call => "seen in AllocateTensors()",
        FoundBy::Symbol => "found by its symbol",
        FoundBy::Vtable => "found by its vtables",
        FoundBy::Search => "found by its structure",
        FoundBy::Arena => return "not in the dump; read from its arena alone".to_owned(),
    };
    let symbol = target
        .symbol
        .as_ref()
        .map(|symbol| format!(" ({symbol})"))
        .unwrap_or_default();
    format!("{}{symbol}, {how}", target.object.start)
}

fn layouts(target: &TargetState) -> String {
    let source = match target.layout_source {
        LayoutSource::Dwarf => "from DWARF",
        LayoutSource::DwarfAndBuiltIn => "partly from DWARF, partly built in and validated",
        LayoutSource::BuiltIn => "built in and validated",
    };
    format!(
        "{source}; TFLM of {}",
        target.oldest_generation.period_to(target.generation)
    )
}

fn state(interpreter: &Interpreter, target: &TargetState) -> String {
    let running = target
        .current_op
        .and_then(|id| Some((id, interpreter.model.op(id)?)));
    match running {
        Some((id, op)) => format!("in Invoke(), at op {id} {}", op.name),
        None if target.allocated => "AllocateTensors() has succeeded".to_owned(),
        None if target.allocating || target.planned => {
            "AllocateTensors() has not finished; `arenaprobe diagnose` says why".to_owned()
        }
        None if target.allocator.is_null() => {
            "the constructor has not finished; `arenaprobe diagnose` says why".to_owned()
        }
        None => "not allocated".to_owned(),
    }
}

fn model_lines(
    interpreter: &Interpreter,
    occupancy: &Occupancy,
    opened: &Opened,
) -> Vec<(&'static str, String)> {
    let model = &interpreter.model;
    let address = interpreter
        .target
        .as_ref()
        .and_then(|target| target.model_address.non_null());
    let place = address
        .map(|address| format!(" at {address}"))
        .unwrap_or_default();
    let section = super::model_section(interpreter, opened)
        .map(|name| format!(" in {name}"))
        .unwrap_or_default();
    let mut lines = vec![(
        "Model",
        format!(
            "{}{place}{section}, {} of them weights; {}, {}",
            counted(model.bytes.len(), "byte"),
            grouped(occupancy.totals.weights),
            counted(model.tensor_count(), "tensor"),
            counted(model.op_count(), "op"),
        ),
    )];
    let unresolved: Vec<String> = model
        .tensors()
        .filter(|(_, tensor)| tensor.is_unresolved())
        .map(|(id, _)| id.to_string())
        .collect();
    if !unresolved.is_empty() {
        let advice = "TFLM needs fixed shapes, so export the model with them";
        lines.push((
            "Unresolved",
            format!(
                "a negative dimension in the shape of {}; {advice}",
                listed(unresolved.into_iter())
            ),
        ));
    }
    lines
}

fn place_of(arena: &Arena) -> String {
    let symbol = arena
        .symbol
        .as_ref()
        .map(|symbol| format!(" ({symbol})"))
        .unwrap_or_default();
    let spans: Vec<String> = arena
        .spans()
        .map(|span| format!("{} at {}", counted(span.bytes, "byte"), span.start))
        .collect();
    format!("{}{symbol}", spans.join(" for the head, and for the tail "))
}

fn arena_lines(interpreter: &Interpreter) -> Vec<(&'static str, String)> {
    let Some(arena) = interpreter.arena() else {
        let head = counted(interpreter.plan.head_bytes, "byte");
        return vec![
            (
                "Head",
                format!(
                    "{head} of activations and scratch ({})",
                    super::head_certainty(interpreter)
                ),
            ),
            (
                "Tail",
                "unknown; it can only be read from a target's arena".to_owned(),
            ),
        ];
    };
    let width = grouped(arena.total_bytes()).len();
    let part = |bytes: u64, what: &str| {
        format!("{:>width$}  {what}", grouped(bytes))
            .trim_end()
            .to_owned()
    };
    let head = if interpreter.cross_check.is_some() {
        "activations and scratch"
    } else {
        "no plan committed yet"
    };
    let shared = interpreter
        .target
        .as_ref()
        .is_some_and(|target| target.shares_allocator);
    let padding = arena.base_padding.filter(|bytes| *bytes > 0).map(|bytes| {
        (
            "  padding",
            part(bytes, "lost before the base, which is rounded up to 16"),
        )
    });
    let lines = [
        ("  head", part(arena.head.bytes, head)),
        ("  free", part(arena.free_bytes(), "")),
        (
            "  tail",
            part(
                arena.tail.bytes,
                if shared {
                    "tables, op data and variables, of all who share the allocator"
                } else {
                    "tables, op data and variables"
                },
            ),
        ),
        (
            "  used",
            part(
                arena.used_bytes(),
                "what arena_used_bytes() returns; often too small as a size",
            ),
        ),
    ];
    [("Arena", place_of(arena))]
        .into_iter()
        .chain(padding)
        .chain(lines)
        .collect()
}

fn plan_lines(interpreter: &Interpreter, occupancy: &Occupancy) -> Vec<(&'static str, String)> {
    let (model, plan) = (&interpreter.model, &interpreter.plan);
    let op_named = |id| format!("op {id} {}", model.op(id).map_or("", |op| &op.name));
    let at_peak = listed(
        occupancy
            .live_at(occupancy.peak)
            .iter()
            .map(|block| block.id.to_string()),
    );
    let when = plan
        .op_at(occupancy.peak)
        .map_or_else(|| "the start".to_owned(), op_named);
    let mut lines = vec![
        (
            "Peak",
            format!(
                "{} live at {when}: {at_peak}",
                counted(occupancy.peak_bytes(), "byte")
            ),
        ),
        ("Scratch", scratch(interpreter, occupancy)),
    ];
    if !interpreter.unpredicted_ops.is_empty() {
        let ops = listed(interpreter.unpredicted_ops.iter().copied().map(op_named));
        lines.push((
            "Estimate",
            format!("no rule predicts the scratch of {ops}, so the head may be larger"),
        ));
    }
    if let Some(check) = &interpreter.cross_check {
        lines.push((
            "Cross-check",
            format!("{}: {}", check.verdict.name(), check.summary),
        ));
        lines.extend(
            check
                .problems
                .iter()
                .skip(1)
                .take(MAX_LISTED)
                .map(|problem| ("", problem.describe(plan))),
        );
        let intended = check.intended_overlaps.iter().take(MAX_LISTED);
        lines.extend(intended.map(|overlap| {
            (
                "Offline plan",
                format!(
                    "{}; right only for an op that works in place",
                    overlap.describe(plan)
                ),
            )
        }));
    }
    lines
}

fn scratch(interpreter: &Interpreter, occupancy: &Occupancy) -> String {
    let count = interpreter
        .buffers
        .iter()
        .filter(|buffer| matches!(buffer.id, BufferId::Scratch(_)))
        .count();
    let known = match (interpreter.scratch_certainty, interpreter.kernels) {
        (Certainty::Unknown, _) => {
            return format!(
                "{} of unknown size; read the target right after AllocateTensors(), as --reset does",
                counted(count, "buffer")
            );
        }
        (_, Some(kernels)) => format!("predicted for {kernels}"),
        (certainty, None) => certainty.name().to_owned(),
    };
    match count {
        0 => format!("none ({known})"),
        _ => format!(
            "{}, at most {} at once ({known})",
            counted(count, "buffer"),
            counted(occupancy.totals.scratch, "byte")
        ),
    }
}
