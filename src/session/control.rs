//! Running a core to an address, and leaving it as it was found.

use std::rc::Rc;
use std::time::{Duration, Instant};

use arenaprobe_runtime::ids::{Address, Span};
use arenaprobe_runtime::memory::{Memory, MemoryError};
use arenaprobe_runtime::registers::Architecture;

use super::borrowed::Borrowed;
use super::interruption::{Interruption, Result, Wishes};
use super::landmarks::{Alarm, Landmarks};
use super::traps::Traps;
use super::{Event, RunState, health};
use crate::target::{self, Attached, Register, Stop, Target, if_supported};

/// How soon a pause or a quit is noticed.
const SLICE: Duration = Duration::from_millis(100);
/// How often a core that does not stop is checked for a fault.
const PATROL: Duration = Duration::from_secs(1);
/// After this long, the user is told where the core is.
const LONG_WAIT: Duration = Duration::from_secs(3);
const READ_CHUNK: usize = 16_128;

/// What a run waits for.
pub struct Goal {
    /// As in "Invoke()".
    what: String,
    began: Instant,
    next_patrol: Duration,
    told: bool,
    /// When to give control back, with the core still running.
    pub break_after: Option<Duration>,
}

impl Goal {
    pub fn new(what: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            began: Instant::now(),
            next_patrol: PATROL,
            told: false,
            break_after: None,
        }
    }

    pub fn waited(&self) -> Duration {
        self.began.elapsed()
    }
}

/// Dropping it removes all that it has set, so a panic cleans up too.
pub struct Control {
    pub target: Box<dyn Target>,
    pub landmarks: Landmarks,
    pub wishes: Wishes,
    pub timeout: Option<Duration>,
    /// From a reset until the application has been reached, its entry is no sign of a new one.
    pub booting: bool,
    emit: Rc<dyn Fn(Event)>,
    chip: Option<String>,
    found_running: bool,
    traps: Traps,
    watchpoints: Vec<Span>,
    borrowed: Borrowed,
    /// `Some` while stepping: whether the core itself stops on faults and resets.
    catches: Option<bool>,
    /// Where the core is halted, once that has been read.
    pc: Option<Address>,
    /// The caller knows of this stop, so the next run leaves it.
    reported: bool,
    /// The core stands before a watched write.
    write_pending: bool,
    released: bool,
}

impl Control {
    pub fn new(attached: Attached, wishes: Wishes, emit: Rc<dyn Fn(Event)>) -> Self {
        Self {
            target: attached.target,
            landmarks: Landmarks::default(),
            wishes,
            timeout: None,
            booting: !attached.found_running || attached.was_reset,
            emit,
            chip: attached.chip,
            found_running: attached.found_running,
            traps: Traps::default(),
            watchpoints: Vec::new(),
            borrowed: Borrowed::default(),
            catches: None,
            pc: None,
            reported: false,
            write_pending: false,
            released: false,
        }
    }

    /// Goes on over a new link. Attaching has cleared the breakpoints, and the rest is undone here.
    pub fn reconnect(&mut self, attach: impl FnOnce() -> Result<Box<dyn Target>>) -> Result<()> {
        // A probe or a server takes one client at a time.
        self.target.abandon();
        self.target = attach()?;
        (self.traps, self.pc, self.reported) = (Traps::default(), None, false);
        self.catches = self.catches.or(Some(false));
        Ok(self.undo()?)
    }

    pub fn tell(&self, state: RunState) {
        tracing::debug!(?state);
        self.emit(Event::State(state));
    }

    pub fn emit(&self, event: Event) {
        (self.emit)(event);
    }

    pub fn is_cortex_m(&self) -> bool {
        self.target.architecture() == Architecture::Arm
    }

    pub fn register(&mut self, register: Register) -> Result<Address> {
        Ok(self.target.register(register)?.into())
    }

    pub fn pc(&mut self) -> Result<Address> {
        let pc = self.pc.map_or_else(|| self.register(Register::Pc), Ok)?;
        Ok(*self.pc.insert(pc))
    }

    pub fn cycles(&mut self) -> Result<Option<u32>> {
        Ok(self.borrowed.cycles(&mut *self.target)?)
    }

    pub fn halt(&mut self) -> Result<()> {
        if self.target.is_running() {
            let stop = self.target.halt()?;
            self.judge(stop, false)?;
        }
        Ok(())
    }

    /// Halts only where the route cannot work on a running core.
    pub fn halt_if_needed(&mut self) -> Result<()> {
        if self.target.reads_while_running() {
            Ok(())
        } else {
            self.halt()
        }
    }

    pub fn reset(&mut self) -> Result<()> {
        self.target.halt()?;
        self.traps.arm(&mut *self.target, &[], &[])?;
        self.target.reset()?;
        (self.pc, self.reported, self.booting) = (None, false, true);
        Ok(())
    }

    pub fn step(&mut self) -> Result<()> {
        let pc = self.pc()?;
        if self.traps.holds(pc) {
            self.traps.clear(&mut *self.target, pc)?;
        }
        let lifted = if std::mem::take(&mut self.write_pending) {
            self.watchpoints.clone()
        } else {
            Vec::new()
        };
        lifted
            .iter()
            .try_for_each(|span| self.target.clear_watchpoint(*span))?;
        (self.pc, self.reported) = (None, false);
        let stop = self.target.step()?;
        lifted
            .iter()
            .try_for_each(|span| self.target.set_watchpoint(*span))?;
        self.judge(stop, false)
    }

    /// Lets the firmware run with nothing set.
    pub fn run_freely(&mut self) -> Result<()> {
        self.undo()?;
        self.resume()
    }

    /// Runs until the core is halted at one of `needed` or, where units are left for them, `spare`.
    /// `None` when the goal's break has come first.
    pub fn run_until(
        &mut self,
        needed: &[Address],
        spare: &[Address],
        goal: &mut Goal,
    ) -> Result<Option<Address>> {
        self.halt_if_needed()?;
        self.engage()?;
        loop {
            if !self.target.is_running() {
                let pc = self.pc()?;
                if !std::mem::replace(&mut self.reported, true)
                    && (needed.contains(&pc) || spare.contains(&pc))
                {
                    self.booting = false;
                    return Ok(Some(pc));
                }
                let is_trap = needed.contains(&pc)
                    || spare.contains(&pc)
                    || self.alarms().any(|(at, _)| at == pc);
                if is_trap || self.write_pending {
                    self.step()?;
                }
            }
            let spare: Vec<Address> = spare
                .iter()
                .copied()
                .chain(self.alarms().map(|(at, _)| at))
                .collect();
            self.traps.arm(&mut *self.target, needed, &spare)?;
            self.resume()?;
            if !self.wait(goal)? {
                return Ok(None);
            }
        }
    }

    /// Fails if a core that was left halted has been reset or disconnected since.
    pub fn check_halted(&mut self) -> Result<()> {
        match self.target.wait(Duration::ZERO)? {
            Some(Stop::Reset) if !self.booting => Err(self.was_reset(true)),
            // A server speaks only when it is asked.
            _ if !self.target.reads_while_running() && !self.target.is_running() => {
                let pc = self.pc()?;
                Ok(if_supported(self.target.read_word(pc).map_err(Into::into)).map(drop)?)
            }
            _ => Ok(()),
        }
    }

    pub fn watch(&mut self, span: Span, watch: bool) -> Result<()> {
        self.halt_if_needed()?;
        self.engage()?;
        if watch {
            self.target.set_watchpoint(span)?;
            self.watchpoints.push(span);
        } else {
            self.target.clear_watchpoint(span)?;
            self.watchpoints.retain(|watched| *watched != span);
        }
        Ok(())
    }

    /// Removes all that was set, and lets go of the target.
    pub fn release(&mut self) -> target::Result<()> {
        if std::mem::replace(&mut self.released, true) {
            return Ok(());
        }
        let undone = self.undo();
        let detached = self.target.detach(self.found_running);
        tracing::debug!(?undone, ?detached, "released the target");
        undone.and(detached)
    }

    /// Whether breakpoints may be set, which a lost link would leave behind.
    pub fn is_engaged(&self) -> bool {
        self.catches.is_some()
    }

    fn engage(&mut self) -> Result<()> {
        if self.catches.is_none() {
            self.catches = Some(false);
            self.catches = Some(self.target.catch_faults_and_resets(true)?);
            if self.is_cortex_m() {
                self.borrowed
                    .take(&mut *self.target, self.chip.as_deref())?;
            }
        }
        Ok(())
    }

    fn undo(&mut self) -> target::Result<()> {
        if self.catches.is_none() {
            return Ok(());
        }
        let target = &mut *self.target;
        if !target.reads_while_running() {
            target.halt()?;
        }
        if_supported(self.traps.arm(target, &[], &[]))?;
        while let Some(span) = self.watchpoints.last() {
            if_supported(target.clear_watchpoint(*span))?;
            self.watchpoints.pop();
        }
        target.catch_faults_and_resets(false)?;
        self.borrowed.give_back(target)?;
        // It may have stopped on a breakpoint just before that went.
        target.wait(Duration::ZERO)?;
        (self.catches, self.write_pending) = (None, false);
        Ok(())
    }

    pub fn resume(&mut self) -> Result<()> {
        (self.pc, self.reported) = (None, false);
        Ok(self.target.resume()?)
    }

    /// Breakpoints that stand in for what the core cannot catch by itself.
    fn alarms(&self) -> impl Iterator<Item = (Address, Alarm)> {
        self.landmarks
            .alarms
            .iter()
            .copied()
            .filter(|(_, alarm)| match alarm {
                Alarm::Reset => self.catches == Some(false) && !self.booting,
                Alarm::Fault => self.catches == Some(false),
                Alarm::Abort => true,
            })
    }

    /// `true` once the core is halted, and `false` at the goal's break.
    fn wait(&mut self, goal: &mut Goal) -> Result<bool> {
        loop {
            let stop = self.target.wait(SLICE)?;
            if let Some(stop) = stop {
                self.judge(stop, true)?;
            }
            // Breakpoints that other tasks keep hitting must not hold these off.
            if goal.waited() >= SLICE * 3 {
                self.wishes.check()?;
            }
            if self.timeout.is_some_and(|timeout| goal.waited() > timeout) {
                return Err(self.timed_out(goal)?);
            }
            if stop.is_some() {
                return Ok(true);
            }
            if goal.break_after.is_some_and(|limit| goal.waited() > limit) {
                return Ok(false);
            }
            if goal.waited() > goal.next_patrol && self.patrol(goal)? {
                return Ok(true);
            }
        }
    }

    /// Looks for a fault that nothing has caught. `true` when that took a halt.
    fn patrol(&mut self, goal: &mut Goal) -> Result<bool> {
        goal.next_patrol = goal.waited() + PATROL;
        let tell = goal.waited() > LONG_WAIT && !std::mem::replace(&mut goal.told, true);
        let must_halt = !self.target.is_asleep()
            && (tell
                || self.catches != Some(true)
                || health::is_handling_fault(&mut *self.target)?);
        if must_halt {
            self.halt()?;
            self.check_for_fault()?;
        }
        if tell {
            let place = self.place()?;
            self.tell(RunState::Waiting(format!(
                "waiting for {}, which has not come yet; the core was {place}",
                goal.what
            )));
        }
        Ok(must_halt)
    }

    fn timed_out(&mut self, goal: &Goal) -> Result<Interruption> {
        if !self.target.is_asleep() {
            self.halt()?;
            self.check_for_fault()?;
        }
        let seconds = self.timeout.unwrap_or_default().as_secs_f32();
        Ok(Interruption::TimedOut(format!(
            "the firmware did not reach {} in {seconds} s, and the core was {}; raise --timeout, or see what `arenaprobe diagnose` says",
            goal.what,
            self.place()?
        )))
    }

    /// As in "in `main` (main.cpp:40)".
    pub fn place(&mut self) -> Result<String> {
        if self.target.is_running() {
            return Ok("asleep".to_owned());
        }
        let pc = self.pc()?;
        Ok(format!("in {}", self.landmarks.name(pc)))
    }

    fn check_for_fault(&mut self) -> Result<()> {
        match health::fault_in(&self.target.registers()?) {
            Some(fault) => Err(health::faulted(&fault)),
            None => Ok(()),
        }
    }

    /// Fails unless the stop is one of ours. `by_itself`: we did not ask for it.
    fn judge(&mut self, stop: Stop, by_itself: bool) -> Result<()> {
        self.pc = None;
        let pc = self.pc()?;
        tracing::trace!(?stop, %pc);
        let alarm = self
            .alarms()
            .find(|(at, _)| *at == pc && self.traps.holds(pc));
        match (stop, alarm.map(|(_, alarm)| alarm)) {
            (Stop::Reset, _) | (_, Some(Alarm::Reset)) => Err(self.was_reset(false)),
            (Stop::Fault, _) | (_, Some(Alarm::Fault)) => self
                .check_for_fault()
                .and(Err(health::faulted("locked up"))),
            (_, Some(Alarm::Abort)) => {
                let caller = self
                    .register(Register::ReturnAddress)?
                    .instruction()
                    .saturating_sub(1);
                let caller = self.landmarks.name(caller);
                Err(Interruption::Failed(format!(
                    "the firmware called abort() in {caller}"
                )))
            }
            (Stop::Watchpoint { written }, _) => {
                self.write_pending = !written;
                let writer = self.landmarks.name(pc.saturating_sub(written.into()));
                Err(Interruption::Stopped(format!(
                    "at a watched write by {writer}"
                )))
            }
            (Stop::Halted, None) if by_itself && !self.traps.holds(pc) => {
                Err(Interruption::Stopped(format!(
                    "{} by a breakpoint instruction or another debugger",
                    self.place()?
                )))
            }
            (Stop::Halted, None) => Ok(()),
        }
    }

    fn was_reset(&mut self, while_halted: bool) -> Interruption {
        (self.pc, self.reported, self.booting) = (None, false, true);
        let cause = match (self.borrowed.watchdog_frozen, while_halted) {
            (true, _) => {
                "its own watchdogs were frozen, so suspect the firmware, an external watchdog, the reset pin or the supply"
            }
            (false, true) => {
                "it was halted, so most likely by a watchdog; turn that off or lengthen it for stepping"
            }
            (false, false) => {
                "most likely by a watchdog, which counts on while the core is halted, or by the firmware itself"
            }
        };
        Interruption::Reset(format!("the target was reset: {cause}"))
    }
}

/// Long reads end early when the user quits.
impl Memory for Control {
    fn read(
        &mut self,
        address: Address,
        buffer: &mut [u8],
    ) -> std::result::Result<(), MemoryError> {
        for (offset, chunk) in (0..).step_by(READ_CHUNK).zip(buffer.chunks_mut(READ_CHUNK)) {
            if self.wishes.to_quit() {
                return Err(MemoryError::Link(Interruption::Cancelled.to_string()));
            }
            self.target.read(address + offset, chunk)?;
        }
        Ok(())
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        // A caller that can report a failure has called `release` itself.
        let _ = self.release();
    }
}
