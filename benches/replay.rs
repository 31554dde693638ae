//! How long `diagnose` takes with replay, on person_detect that failed in Prepare:
//! `cargo bench --bench replay`. The target is under 3 s.

use std::process::Command;
use std::time::{Duration, Instant};

use color_eyre::Result;
use color_eyre::eyre::ensure;
use fixtures::{Run, Scenario, Stop};
use serde_json::Value;

const RUNS: usize = 9;
const TARGET: Duration = Duration::from_secs(3);

fn main() -> Result<()> {
    let scenario = Scenario::named("person-detect-too-small")?;
    let (run, truth) = (
        scenario.run(Stop::AfterAllocate)?,
        scenario.minimum_arena()?,
    );
    let (without, _) = median(&run, &["--no-replay"])?;
    let (with, answer) = median(&run, &[])?;
    println!("diagnose, median of {RUNS}: {without:.2?} without replay, {with:.2?} with");
    let interpreter = &answer["interpreters"][0];
    let is_whole =
        interpreter["minimum_arena"]["bytes"] == truth && interpreter["tail"]["replayed"] == true;
    ensure!(
        is_whole,
        "the replay did not give the firmware's {truth} bytes: {interpreter:#}"
    );
    ensure!(with < TARGET, "that is over the target of {TARGET:?}");
    Ok(())
}

fn median(run: &Run, flags: &[&str]) -> Result<(Duration, Value)> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_arenaprobe"));
    command
        .args(["diagnose", "--json"])
        .args(flags)
        .arg(&run.elf)
        .arg(run.ram.argument());
    let (mut times, mut answer) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let start = Instant::now();
        answer = command.output()?.stdout;
        times.push(start.elapsed());
    }
    times.sort();
    Ok((times[RUNS / 2], serde_json::from_slice(&answer)?))
}
