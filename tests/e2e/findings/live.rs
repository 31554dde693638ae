//! Catching a failure as it happens, and findings from what was stepped.

use fixtures::bridge::Options;
use fixtures::model::samples;
use fixtures::model::stray::Stray;
use fixtures::{Scenario, Stop};
use serde_json::{Value, json};

use super::{assert_says, attached, codes, minimum, stopped};
use crate::routes::{by_gdb, by_probe, under_way};
use crate::support::arenaprobe;

/// The request and the shortfall of the first refusal that the firmware printed.
fn first_refusal(log: &str) -> String {
    let (_, rest) = log.split_once("Requested: ").unwrap();
    let numbers: Vec<&str> = rest
        .split(|c: char| !c.is_ascii_digit())
        .filter(|part| !part.is_empty())
        .collect();
    format!("{} short by {}", numbers[0], numbers[2])
}

fn caught(finding: &Value) -> String {
    let lines = finding["evidence"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_str);
    let mut refusals = lines.filter(|line| line.starts_with("A request for"));
    let line = refusals.next().unwrap_or_default().replace(',', "");
    let numbers: Vec<&str> = line
        .split(|c: char| !c.is_ascii_digit())
        .filter(|part| !part.is_empty())
        .collect();
    numbers.join(" short by ")
}

#[test]
fn reset_catches_the_first_refusal_and_the_fault_after_it() {
    for (bytes, stage, expected) in [
        (960, "options", &["arena-too-small", "hard-fault"][..]),
        (5000, "head", &["arena-too-small"]),
    ] {
        let machine = stopped(&Scenario::new(samples::branches()).arena_bytes(bytes));
        let printed = first_refusal(&machine.uart().unwrap());
        let answer = attached(&machine)
            .args(["--reset", "--no-replay"])
            .json_with(1);
        assert_eq!(codes(&answer), expected);
        assert_eq!(
            json!([
                answer["findings"][0]["stage"],
                caught(&answer["findings"][0])
            ]),
            json!([stage, printed])
        );
    }
}

#[test]
fn over_a_probe_too_few_breakpoints_still_give_the_cause() {
    for (breakpoints, catches) in [(6, true), (2, false)] {
        let machine = stopped(&Scenario::new(samples::five_tensors()).arena_bytes(1200));
        let printed = first_refusal(&machine.uart().unwrap());
        let (_bridge, probe) = by_probe(
            &machine,
            Options {
                breakpoint_units: breakpoints,
                ..Options::default()
            },
        );
        let answer = arenaprobe!("diagnose", machine.elf, "--reset", "--no-replay")
            .args(probe)
            .json_with(1);
        assert_eq!(codes(&answer), ["arena-too-small"]);
        assert_eq!(
            caught(&answer["findings"][0]),
            if catches { printed } else { String::new() }
        );
    }
}

#[test]
fn a_dump_of_a_failure_is_diagnosed_later_without_the_elf() {
    let scenario = Scenario::new(samples::branches());
    let machine = stopped(&scenario.clone().arena_bytes(960));
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("failed.arena");
    arenaprobe!("dump", machine.elf, "--reset", "-o", file)
        .args(by_gdb(&machine))
        .text();
    let answer = arenaprobe!("diagnose", file).json_with(1);
    assert_eq!(codes(&answer), ["arena-too-small", "hard-fault"]);
    assert_eq!(minimum(&answer)["bytes"], scenario.minimum_arena().unwrap());
}

fn recorded(scenario: &Scenario, status: i32) -> Value {
    let machine = scenario.start_halted().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("run.arena");
    arenaprobe!("record", machine.elf, "--reset", "--guard", "-o", file)
        .args(by_gdb(&machine))
        .text_with(status);
    arenaprobe!("diagnose", file).json_with(status)
}

#[test]
fn an_overrun_in_a_recording_is_a_finding() {
    let answer = recorded(&Scenario::named("overrun").unwrap(), 1);
    assert_eq!(codes(&answer), ["buffer-overrun"]);
    assert_says(&answer["findings"][0], "STRAY");
}

#[test]
fn an_op_that_fails_or_calls_the_heap_is_a_finding() {
    for (stray, status, code) in [
        (Stray::ReturnsError, 1, "invoke-failed"),
        (Stray::CallsMalloc, 0, "heap-in-op"),
    ] {
        let answer = recorded(&Scenario::new(stray.model()).arena_bytes(4096), status);
        assert_eq!(
            json!([codes(&answer), answer["findings"][0]["op"]]),
            json!([[code], 1])
        );
    }
}

#[test]
fn a_healthy_recording_holds_its_replay() {
    let answer = recorded(&Scenario::named("branches").unwrap(), 0);
    assert_eq!(
        json!([answer["findings"], minimum(&answer)["replayed"]]),
        json!([[], true])
    );
}

#[test]
fn a_running_target_is_diagnosed_over_a_probe_and_runs_on() {
    let (machine, _) = under_way(&Scenario::named("branches").unwrap());
    let (_bridge, probe) = by_probe(&machine, Options::default());
    let answer = arenaprobe!("diagnose", machine.elf).args(probe).json();
    assert_eq!(
        json!([answer["findings"], minimum(&answer)["replayed"]]),
        json!([[], true])
    );
    machine.wait_for_invoke().unwrap();
}

#[test]
fn a_tensor_that_was_moved_is_a_mismatch() {
    let run = Scenario::new(samples::five_tensors())
        .run(Stop::AfterAllocate)
        .unwrap();
    let tensors = &run.truth.interpreter().tensors;
    let mut ram = std::fs::read(&run.ram.path).unwrap();
    let words = ram.as_chunks_mut::<4>().0;
    let pointer = |index: usize| tensors[index].address.to_le_bytes();
    let table = (0..words.len() - 12)
        .find(|at| (0..5).all(|index| words[at + 3 * index] == pointer(index)))
        .unwrap();
    words[table + 3 * 3] = pointer(1);
    std::fs::write(&run.ram.path, ram).unwrap();
    assert_eq!(
        codes(&super::with_elf(&run).json_with(1)),
        ["plan-mismatch"]
    );
}
