//! Targets behind a debug probe, through probe-rs.

mod advice;
mod chip;
mod comparators;
mod cortex_m;
mod link;
mod open;
mod other_core;

use std::time::{Duration, Instant};

use arenaprobe_runtime::analysis::placement::{Bank, Kind};
use arenaprobe_runtime::arch::Architecture;
use arenaprobe_runtime::base::ids::{Address, Span};
use arenaprobe_runtime::base::memory::MemoryError;
use arenaprobe_runtime::base::text::printable;
pub use chip::Chip;
pub use open::registry;
use probe_rs::config::MemoryRegion;
use probe_rs::{Core, CoreType, MemoryInterface};

use self::cortex_m::CortexM;
use self::link::Link;
use self::other_core::OtherCore;
use super::{Attached, Result, Target, TargetArgs, TargetError};

pub fn attach(args: TargetArgs) -> Result<Attached> {
    let was_reset = args.connect_under_reset;
    let resets_second_core = args.reset && args.core == Some(1);
    let link = Link::open(move || open::session(&args))?;
    let (chip, core_type, banks) = link.call(|core| {
        let architecture = architecture_of(core.core_type());
        let regions = core.memory_regions();
        let banks = regions.filter_map(|it| bank(it, architecture)).collect();
        Ok((core.target().name.clone(), core.core_type(), banks))
    })?;
    tracing::debug!(chip, ?core_type, ?banks, "attached");
    if resets_second_core
        && ["RP2040", "RP235"]
            .iter()
            .any(|name| chip.starts_with(name))
    {
        link.close(false)?;
        return Err(TargetError::Refused(format!(
            "probe-rs does not reset core 1 of the {chip}; leave out --reset"
        )));
    }
    let target: Box<dyn Target> = if core_type.is_cortex_m() {
        Box::new(CortexM::new(link, core_type)?)
    } else {
        Box::new(OtherCore::new(link, core_type)?)
    };
    Ok(Attached {
        found_running: target.is_running() || was_reset,
        target,
        description: format!("{chip} through probe-rs"),
        chip: Some(chip),
        banks,
        was_reset,
    })
}

fn architecture_of(core_type: CoreType) -> Architecture {
    match core_type.architecture() {
        probe_rs::Architecture::Arm => Architecture::Arm,
        probe_rs::Architecture::Riscv => Architecture::RiscV,
        probe_rs::Architecture::Xtensa => Architecture::Xtensa,
    }
}

fn bank(region: &MemoryRegion, architecture: Architecture) -> Option<Bank> {
    let range = region.address_range();
    let span = Span::between(Address(range.start), Address(range.end));
    let (name, kind) = match region {
        MemoryRegion::Ram(ram) if !ram.is_alias => {
            let name = ram.name.as_deref().unwrap_or("RAM");
            (name, Kind::of_ram(name, span, Some(architecture)))
        }
        MemoryRegion::Nvm(nvm) if !nvm.is_alias => {
            (nvm.name.as_deref().unwrap_or("flash"), Kind::Flash)
        }
        _ => return None,
    };
    Some(Bank {
        name: printable(name.as_bytes()),
        kind,
        span,
        is_sized: true,
    })
}

/// Asks until there is an answer: at once at first, as most ops are short, and then less often.
fn poll<T>(limit: Duration, mut ask: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
    const LONGEST_PAUSE: Duration = Duration::from_millis(20);
    let began = Instant::now();
    let mut pause = Duration::from_millis(1);
    loop {
        let asked = Instant::now();
        let answer = ask()?;
        if answer.is_some() || began.elapsed() >= limit {
            return Ok(answer);
        }
        // On a slow probe the question itself is pause enough.
        std::thread::sleep(pause.saturating_sub(asked.elapsed()));
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Each chunk is short enough to arrive within the reply limit on the slowest probe.
fn read_in_chunks(
    address: Address,
    buffer: &mut [u8],
    mut read: impl FnMut(Span) -> Result<Vec<u8>>,
) -> std::result::Result<(), MemoryError> {
    const CHUNK: usize = 8064;
    let whole = Span::new(address, buffer.len() as u64);
    for (offset, chunk) in (0..).step_by(CHUNK).zip(buffer.chunks_mut(CHUNK)) {
        let bytes = read(Span::new(address + offset, chunk.len() as u64));
        chunk.copy_from_slice(&bytes.map_err(|error| error.reading(whole))?);
    }
    Ok(())
}

fn read(core: &mut Core<'_>, span: Span) -> std::result::Result<Vec<u8>, probe_rs::Error> {
    let mut bytes = vec![0; span.bytes as usize];
    core.read(span.start.0, &mut bytes).map(|()| bytes)
}
