//! A core that has faulted or aborted.

use crate::base::ids::Address;
use crate::diagnosis::crash::{Crash, NULL_PAGE};
use crate::diagnosis::{Backtrace, Case, Code, Finding};

pub fn check(case: &Case<'_>, crash: &Crash) -> Finding {
    let backtrace = Backtrace::new(case, &crash.frames, &crash.registers);
    let Some(fault) = &crash.fault else {
        return Finding::new(
            Code::Abort,
            "The firmware has called abort(), as TFLM does when one of its own checks fails.",
        )
        .citing(crash.evidence.clone())
        .traced(backtrace)
        .fix(match case.firmware {
            Some(_) => "Look for the TFLITE_DCHECK or assert in the function that called abort().",
            None => "Add the firmware's ELF to the inputs to see the function that called abort().",
        });
    };
    let pc = crash.pc();
    let place = match (pc.and_then(|pc| function_name(case, pc)), pc) {
        (Some(function), _) => format!(" in {function}"),
        (None, Some(pc)) => format!(" at {pc}"),
        (None, None) => String::new(),
    };
    let line = pc.map(|pc| match case.elf.and_then(|elf| elf.source_line(pc)) {
        Some(line) => format!("The faulting instruction is at {pc}, {line}."),
        None => format!("The faulting instruction is at {pc}."),
    });
    let address = fault.address.map(|address| match address < NULL_PAGE {
        true => format!(
            "It accessed {address}, through a null pointer such as a refused allocation returns."
        ),
        false => format!("It accessed {address}."),
    });
    Finding::new(
        Code::HardFault,
        format!("The core took a {}{place}.", fault.name),
    )
    .citing(line)
    .citing(address)
    .citing(fault.cause.clone())
    .citing(crash.evidence.clone())
    .traced(backtrace)
    .fix("Start from the faulting instruction.")
}

fn function_name(case: &Case<'_>, pc: Address) -> Option<String> {
    Some(case.firmware?.symbols.at(pc)?.short_name())
}
