//! Breakpoints, watchpoints and the overrun guard: their keys, and what the screen says of them.

use std::collections::BTreeSet;

use arenaprobe_runtime::guard::{Damaged, Violation};
use arenaprobe_runtime::history::Step;
use arenaprobe_runtime::ids::{BufferId, OpId};
use arenaprobe_runtime::text::counted;
use arenaprobe_widgets::draw::labelled;
use arenaprobe_widgets::{draw, theme};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::App;
use super::prompt::Prompt;
use crate::inputs::parse_address;
use crate::session::{Breakpoint, Command};

pub fn toggle_at_cursor(app: &mut App) {
    match app.scene().and_then(|scene| scene.op_at(scene.time)) {
        Some((op, _)) => app.send(Command::Toggle(Breakpoint::Op(op))),
        None => app.tell("Move the cursor to an op first, or press B to type a breakpoint."),
    }
}

pub fn ask_for_breakpoint(app: &mut App) {
    app.prompt = Some(Prompt::new(
        "Break after (12, CONV_2D, T34, nan)",
        "",
        |app, text| match app
            .interpreter()
            .map(|shown| Breakpoint::parse(text, &shown.model))
        {
            Some(Ok(breakpoint)) => app.send(Command::Toggle(breakpoint)),
            Some(Err(why)) => app.complain(why),
            None => app.complain("There is no model yet."),
        },
    ));
}

/// Suggests the first byte that the guard saw damaged, or else the selection's.
pub fn ask_for_watchpoint(app: &mut App) {
    let damaged = violations(app)
        .iter()
        .find_map(Violation::span)
        .map(|span| span.start);
    let address = damaged.or_else(|| app.scene()?.selected_buffer()?.address);
    let suggestion = address
        .map(|address| address.to_string())
        .unwrap_or_default();
    app.prompt = Some(Prompt::new(
        "Watch writes to",
        suggestion,
        |app, text| match parse_address(text) {
            Some(address) => app.send(Command::ToggleWatchpoint(address)),
            None => app.complain(format!(
                "{text} is no address; type one such as 0x20001000."
            )),
        },
    ));
}

fn went_wrong(step: &Step) -> bool {
    step.status != 0 || step.violations.iter().flatten().any(Violation::is_error)
}

/// The position after the first step from `position` on that failed or did damage, going round.
pub fn next_trouble(steps: &[Step], position: usize) -> Option<usize> {
    let mut later = (position..steps.len()).chain(0..position.min(steps.len()));
    later.find(|at| went_wrong(&steps[*at])).map(|at| at + 1)
}

pub fn go_to_trouble(app: &mut App) {
    match next_trouble(app.track().steps(), app.cursor.position) {
        Some(position) => app.go_to_position(position),
        None => app.tell("No op in the history has failed or been caught by the guard."),
    }
}

/// What the guard saw in the step at the cursor.
fn violations(app: &App) -> &[Violation] {
    app.step()
        .and_then(|step| step.violations.as_deref())
        .unwrap_or_default()
}

/// The buffers that were damaged in the step at the cursor.
pub fn damaged(app: &App) -> Vec<BufferId> {
    let victims = violations(app)
        .iter()
        .flat_map(|violation| match violation {
            Violation::Overrun { damaged, .. } | Violation::BetweenOps { damaged, .. } => {
                &damaged[..]
            }
            Violation::HeapCall { .. } => &[],
        });
    let buffers = victims.filter_map(|victim| match victim {
        Damaged::Buffer(id) => Some(*id),
        _ => None,
    });
    buffers.collect()
}

/// For the banner.
pub fn guard_report(app: &App) -> Option<(String, Style)> {
    let (step, all) = (app.step()?, violations(app));
    let worst = all
        .iter()
        .find(|violation| violation.is_error())
        .or(all.first())?;
    let mut text = format!(
        "Guard: {}.",
        worst.describe(step.op, &app.interpreter()?.model)
    );
    if all.len() > 1 {
        text += &format!(" And {} more.", all.len() - 1);
    }
    if worst.is_error() && app.is_live() {
        text += " W, then c, finds the line that writes there.";
    }
    Some((
        text,
        if worst.is_error() {
            theme::BAD
        } else {
            theme::WARNING
        },
    ))
}

/// The ops after which a run stops, as far as the model tells.
pub fn breaking_ops(app: &App) -> BTreeSet<OpId> {
    let (Some(live), Some(shown)) = (&app.live, app.interpreter()) else {
        return BTreeSet::new();
    };
    let ops = shown.model.ops().filter(|(id, op)| {
        live.stops
            .breakpoints
            .iter()
            .any(|breakpoint| match breakpoint {
                Breakpoint::Op(wanted) => wanted == id,
                Breakpoint::OpType(name) => *name == op.name,
                Breakpoint::Written(tensor) => {
                    tensor.subgraph == id.subgraph && op.outputs.contains(&tensor.index)
                }
                Breakpoint::NaN => false,
            })
    });
    ops.map(|(id, _)| id).collect()
}

/// The ops of the cursor's Invoke() that failed or did damage.
pub fn guilty_ops(app: &App) -> BTreeSet<OpId> {
    let track = app.track();
    let steps = track.steps()[track.steps_of(app.cursor.invocation)].iter();
    steps
        .filter(|step| went_wrong(step))
        .map(|step| step.op)
        .collect()
}

/// A line for the header; `None` when nothing is set and the guard has never been on.
pub fn summary(app: &App, width: u16) -> Option<Line<'static>> {
    let stops = app
        .live
        .as_ref()
        .map(|live| live.stops.clone())
        .unwrap_or_default();
    let guarded = app
        .track()
        .steps()
        .iter()
        .filter_map(|step| step.violations.as_ref());
    let (checked, caught) = guarded.fold((0, 0), |(checked, caught), seen| {
        (
            checked + 1,
            caught + usize::from(seen.iter().any(Violation::is_error)),
        )
    });
    let mut parts = Vec::new();
    if stops.guard || checked > 0 {
        let switch = if !app.is_live() {
            ""
        } else if stops.guard {
            "on, "
        } else {
            "off, "
        };
        let mut guard = labelled(
            "guard",
            format!("{switch}{} checked", counted(checked, "op")),
        );
        guard.push_span(match caught {
            0 => Span::styled(", no damage seen", theme::DIM),
            _ => Span::styled(format!(", damage in {caught} (! goes there)"), theme::BAD),
        });
        parts.push(guard);
    }
    let mut list = |label, items: Vec<String>| {
        parts.extend((!items.is_empty()).then(|| labelled(label, items.join(", "))))
    };
    list(
        "break",
        stops.breakpoints.iter().map(ToString::to_string).collect(),
    );
    list(
        "watch",
        stops.watchpoints.iter().map(ToString::to_string).collect(),
    );
    (!parts.is_empty()).then(|| draw::fitting(parts, "  ", width))
}
