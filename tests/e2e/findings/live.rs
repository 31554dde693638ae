//! Catching a failure as it happens, and findings from what was stepped.

use fixtures::Scenario;
use fixtures::bridge::Options;
use fixtures::model::samples;
use fixtures::model::stray::Stray;
use serde_json::{Value, json};

use super::{assert_says, attached, codes, minimum, stopped};
use crate::attached::{Attached, Route};
use crate::patched::Patched;
use crate::routes::by_probe;
use crate::scenarios::{after_allocate, named};
use crate::support::{arenaprobe, rows};

fn numbers(text: &str) -> Vec<&str> {
    let parts = text.split(|c: char| !c.is_ascii_digit());
    parts.filter(|part| !part.is_empty()).collect()
}

/// The request and the shortfall of the first refusal that the firmware printed.
fn first_refusal(log: &str) -> String {
    let numbers = numbers(log.split_once("Requested: ").unwrap().1);
    format!("{} short by {}", numbers[0], numbers[2])
}

fn caught(finding: &Value) -> String {
    let mut lines = rows(&finding["evidence"]).iter().filter_map(Value::as_str);
    let line = lines.find(|line| line.starts_with("A request for"));
    numbers(&line.unwrap_or_default().replace(',', "")).join(" short by ")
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
    let target = Attached::to(stopped(&scenario.clone().arena_bytes(960)), None);
    target
        .command("dump")
        .args(["--reset", "-o"])
        .arg(target.file())
        .text();
    let answer = arenaprobe!("diagnose", target.file()).json_with(1);
    assert_eq!(codes(&answer), ["arena-too-small", "hard-fault"]);
    assert_eq!(minimum(&answer)["bytes"], scenario.minimum_arena().unwrap());
}

fn recorded(scenario: &Scenario, status: i32) -> Value {
    let target = Attached::halted(Route::Gdb, scenario);
    target.record(&["--reset", "--guard"]).text_with(status);
    arenaprobe!("diagnose", target.file()).json_with(status)
}

#[test]
fn an_overrun_in_a_recording_is_a_finding() {
    let answer = recorded(&named("overrun"), 1);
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
    let answer = recorded(&named("branches"), 0);
    assert_eq!(
        json!([answer["findings"], minimum(&answer)["replayed"]]),
        json!([[], true])
    );
}

#[test]
fn a_running_target_is_diagnosed_over_a_probe_and_runs_on() {
    let target = Attached::by(Route::Probe, &named("branches"));
    let answer = target.command("diagnose").json();
    assert_eq!(
        json!([answer["findings"], minimum(&answer)["replayed"]]),
        json!([[], true])
    );
    target.assert_left_alone();
}

#[test]
fn a_tensor_that_was_moved_is_a_mismatch() {
    let run = after_allocate(&Scenario::new(samples::five_tensors()));
    let on_top_of_t1 = run.truth.interpreter().tensors[1].address;
    let ram = Patched::of(&run).move_tensor(3, on_top_of_t1).save();
    let answer = arenaprobe!("diagnose", run.elf, run.model, ram).json_with(1);
    assert_eq!(codes(&answer), ["plan-mismatch"]);
}
