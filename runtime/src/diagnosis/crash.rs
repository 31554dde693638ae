//! A core that has faulted or aborted, from its registers and stacks.

use super::Case;
use crate::arch::unwind::Frame;
use crate::arch::{Fault, Registers};
use crate::base::ids::{Address, Span};
use crate::base::memory::MemoryImage;
use crate::base::text::printable;
use crate::firmware::{Firmware, is_abort, stacks};

/// An access this low is to a member of a null pointer.
pub(super) const NULL_PAGE: Address = Address(4096);
const ABORT_MESSAGES: [&str; 2] = ["abort() was called at PC ", "assert failed: "];
const MOST_MESSAGE_BYTES: u64 = 256;

#[derive(Clone, Debug, Default)]
pub struct Crash {
    /// `None` for an abort.
    pub fault: Option<Fault>,
    /// Innermost first, from the faulting instruction or the caller of abort().
    pub frames: Vec<Frame>,
    /// The stack pointer of the code that crashed.
    pub sp: Option<Address>,
    /// Those of the code that crashed, as far as they are known.
    pub registers: Registers,
    /// Where its registers were found, or why they were not. For an abort, its message.
    pub evidence: Option<String>,
}

impl Crash {
    pub fn of(case: &Case<'_>) -> Option<Self> {
        let registers = case.snapshot.registers.as_ref()?;
        let tasks = case.snapshot.task_stacks();
        let stacks = stacks(case.memory, case.firmware).of_tasks(&tasks);
        let fault = Fault::of(registers);
        let crash = match fault.as_ref().map(|fault| stacks.faulted(fault, registers)) {
            Some(Ok(code)) => Self {
                fault,
                frames: stacks.backtrace_of(&code),
                sp: code.registers.sp(),
                registers: code.registers,
                evidence: code.evidence,
            },
            Some(Err(why)) => Self {
                fault,
                evidence: Some(format!("The stacked PC is not known: {why}.")),
                ..Self::default()
            },
            None => Self {
                frames: stacks.backtrace(registers),
                sp: registers.sp(),
                registers: registers.clone(),
                ..Self::default()
            },
        };
        // Some libraries abort by faulting on purpose.
        let message = crash.abort_message(case.memory);
        let abort = crash.as_abort(case.firmware).or_else(|| {
            message.is_some().then(|| Self {
                fault: None,
                // With no ELF there is only the trap's own address.
                frames: case.firmware.map_or(Vec::new(), |_| crash.frames.clone()),
                ..crash.clone()
            })
        });
        let evidence = message.map(|message| format!("Its message is: {message}"));
        let abort = abort.map(|abort| Self { evidence, ..abort });
        abort.or(crash.fault.is_some().then_some(crash))
    }

    /// ESP-IDF's abort() and assert() end in a trap, in a function whose argument is their message.
    fn abort_message(&self, memory: &MemoryImage) -> Option<String> {
        let argument = self.fault.as_ref()?.architecture.rules().arguments[0];
        let start = self.registers.address(argument)?;
        let mut parts = memory.parts(Span::new(start, MOST_MESSAGE_BYTES));
        let (_, bytes) = parts.next().filter(|(address, _)| *address == start)?;
        let message = printable(bytes.split(|byte| *byte == 0).next()?);
        let mut openings = ABORT_MESSAGES.iter();
        openings
            .any(|it| message.starts_with(it))
            .then_some(message)
    }

    /// This crash as a call of abort(), if that is among its frames.
    fn as_abort(&self, firmware: Option<&Firmware>) -> Option<Self> {
        let symbols = &firmware?.symbols;
        let mut frames = self.frames.iter();
        let last = frames.rposition(|frame| symbols.at(frame.pc).is_some_and(is_abort))?;
        Some(Self {
            frames: self.frames[last + 1..].to_vec(),
            sp: self.sp,
            registers: self.registers.clone(),
            ..Self::default()
        })
    }

    /// The faulting instruction.
    pub fn pc(&self) -> Option<Address> {
        let innermost = self.frames.first().filter(|frame| !frame.is_guess);
        self.fault.as_ref()?.pc.or(innermost.map(|frame| frame.pc))
    }

    /// The data address at fault.
    pub fn address(&self) -> Option<Address> {
        self.fault.as_ref()?.address
    }

    pub fn is_unaligned_access(&self) -> bool {
        self.fault.as_ref().is_some_and(|fault| fault.unaligned)
    }
}
