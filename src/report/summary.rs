//! The summary of `report`: a labelled line for each fact about one interpreter.

use arenaprobe_runtime::analysis::minimum::Minimum;
use arenaprobe_runtime::analysis::occupancy::Occupancy;
use arenaprobe_runtime::base::text::{counted, grouped, listed};
use arenaprobe_runtime::snapshot::{Arena, Certainty, FoundBy, Interpreter, TargetState};
use arenaprobe_runtime::tflm::layout::LayoutSource;
use arenaprobe_widgets::table::Table;

use super::text::MAX_LISTED;
use crate::opened::Opened;

pub fn summary(
    interpreter: &Interpreter,
    occupancy: &Occupancy,
    minimum: &Minimum,
    opened: &Opened,
) -> String {
    let mut lines: Vec<(&str, String)> = Vec::new();
    if let Some(target) = &interpreter.target {
        lines.extend([
            ("Interpreter", origin(target)),
            ("Layouts", layouts(target)),
            ("State", state(interpreter, target, opened)),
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
    lines.extend(arena_lines(interpreter, minimum));
    lines.extend(plan_lines(interpreter, occupancy));
    let mut table = Table::new(["", ""]);
    for (label, text) in lines {
        table.row([label.to_owned(), text]);
    }
    table.text()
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
    let symbol = in_brackets(target.symbol.as_deref());
    format!("{}{symbol}, {how}", target.object.start)
}

fn in_brackets(symbol: Option<&str>) -> String {
    symbol
        .map(|name| format!(" ({})", without_signatures(name)))
        .unwrap_or_default()
}

/// A static local's name has its function's whole signature, which can run to several lines.
pub fn without_signatures(name: &str) -> String {
    let mut depth = 0_usize;
    let mut short = name.replace("(anonymous namespace)::", "");
    short.retain(|character| {
        depth = depth.saturating_sub(matches!(character, '>' | ')').into());
        let is_outermost = depth == 0;
        depth += usize::from(matches!(character, '<' | '('));
        is_outermost
    });
    short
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

fn state(interpreter: &Interpreter, target: &TargetState, opened: &Opened) -> String {
    let running = opened.running_op(interpreter);
    let running = running.and_then(|id| Some((id, interpreter.model.op(id)?)));
    let steps = opened
        .history_of(interpreter)
        .map_or(0, |it| it.steps.len());
    match running {
        Some((id, op)) => format!("in Invoke(), at op {id} {}", op.name),
        None if steps > 0 => format!("a recording of {}", counted(steps, "op")),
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
    let section = opened
        .model_section(interpreter)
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
                listed(unresolved, MAX_LISTED)
            ),
        ));
    }
    lines
}

pub fn place_of(arena: &Arena) -> String {
    let symbol = in_brackets(arena.symbol.as_deref());
    let spans: Vec<String> = arena
        .spans()
        .map(|span| format!("{} at {}", counted(span.bytes, "byte"), span.start))
        .collect();
    format!("{}{symbol}", spans.join(" for the head, and for the tail "))
}

fn arena_lines(interpreter: &Interpreter, minimum: &Minimum) -> Vec<(&'static str, String)> {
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
                match minimum.prediction() {
                    Some(predicted) => {
                        format!("{} (predicted)", counted(predicted.tail_bytes, "byte"))
                    }
                    None => {
                        "unknown; `arenaprobe size firmware.elf` gives the whole arena".to_owned()
                    }
                },
            ),
            ("Arena", minimum.figure()),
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
            .map(|block| block.id),
        MAX_LISTED,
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
        let ops = listed(
            interpreter.unpredicted_ops.iter().copied().map(op_named),
            MAX_LISTED,
        );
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
        .filter(|buffer| !buffer.id.is_tensor())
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
            "{}, at most {} at once with padding ({known})",
            counted(count, "buffer"),
            counted(occupancy.totals.scratch, "byte")
        ),
    }
}
