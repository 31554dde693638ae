//! Stepping: through the history where it reaches, and on the live target beyond its end.

use super::App;
use super::cursor::Cursor;
use crate::session::Command;

/// Goes to `position` where the history has one; otherwise the target must run `command`.
fn replay_or_run(app: &mut App, position: Option<usize>, command: Command) {
    match position {
        Some(position) => app.go_to_position(position),
        None if app.is_live() => app.send(command),
        None => app.tell("The recording ends here. p steps back, and g goes to the start."),
    }
}

pub fn forward(app: &mut App, command: Command) {
    let next = app.cursor.position + 1;
    replay_or_run(
        app,
        Some(next).filter(|next| *next <= app.track().steps().len()),
        command,
    );
}

pub fn back(app: &mut App) {
    app.stop_following();
    match app.cursor.position.checked_sub(app.cursor.ran.into()) {
        Some(position) => app.go_to_position(position),
        None => app.tell("The history begins here."),
    }
}

pub fn until_cursor(app: &mut App) {
    let Some((op, _)) = app.scene().and_then(|scene| scene.op_at(scene.time)) else {
        return app.tell("Move the cursor to an op first, with ← and →.");
    };
    let position = app.cursor.position;
    let next_run = app
        .track()
        .steps()
        .iter()
        .skip(position)
        .position(|step| step.op == op);
    replay_or_run(
        app,
        next_run.map(|ahead| position + ahead + 1),
        Command::RunTo(op),
    );
}

pub fn finish(app: &mut App) {
    let track = app.track();
    let next = track.steps().get(app.cursor.position);
    let end = next.map(|step| track.steps_of(step.invocation).end);
    let main = app
        .interpreter()
        .and_then(|shown| shown.model.subgraphs.first());
    let finished = |end: &usize| {
        let op = track.steps()[end - 1].op;
        *end < track.steps().len()
            || (op.subgraph, Some(op.index + 1)) == (0, main.map(|m| m.ops.len()))
    };
    replay_or_run(
        app,
        end.filter(|end| !app.is_live() || finished(end)),
        Command::Finish,
    );
}

pub fn other_invocation(app: &mut App, direction: isize) {
    let track = app.track();
    let seen = |invocation: &usize| !track.steps_of(*invocation).is_empty();
    let Some(invocation) = app
        .cursor
        .invocation
        .checked_add_signed(direction)
        .filter(seen)
    else {
        let which = if direction < 0 { "earlier" } else { "later" };
        return app.tell(format!("The history has no {which} Invoke()."));
    };
    let position = track.steps_of(invocation).start;
    let cursor = track.at_time(
        Cursor {
            invocation,
            position,
            ..app.cursor
        },
        app.cursor.time,
    );
    app.stop_following();
    app.set_cursor(cursor);
}
