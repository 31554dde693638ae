//! The facts of the screen, for people and for programs.

pub mod budget;
pub mod columns;
pub mod findings_json;
pub mod findings_text;
pub mod fitting;
pub mod json;
pub mod optimized;
mod summary;
pub mod svg;
pub mod text;
mod whole;

pub use whole::Whole;

use arenaprobe_runtime::snapshot::{Certainty, Interpreter};

use crate::source::Opened;

/// The `format` key of all our JSON. It changes only if a key's meaning ever has to.
pub const JSON_FORMAT: u32 = 1;

/// How the head's size is known.
fn head_certainty(interpreter: &Interpreter) -> &'static str {
    match interpreter.arena() {
        Some(_) => "read",
        None if interpreter.unpredicted_ops.is_empty() => "recomputed",
        None => "estimate",
    }
}

/// `None` when the host plan lacks the target's scratch, and so says nothing about its head.
fn host_head_bytes(interpreter: &Interpreter) -> Option<u64> {
    (interpreter.scratch_certainty != Certainty::Unknown).then_some(interpreter.plan.head_bytes)
}

/// The ELF section that holds the model.
fn model_section<'a>(interpreter: &Interpreter, opened: &'a Opened) -> Option<&'a str> {
    let address = interpreter.target.as_ref()?.model_address.non_null()?;
    Some(&opened.clues.firmware.as_ref()?.section_at(address)?.name)
}
