//! Discovery in RAM that starts as noise, holds what an earlier boot left, or cannot all be read.

use std::fs;
use std::ops::Range;

use fixtures::bridge::Options;
use fixtures::model::samples;
use fixtures::{ArenaIn, Board, InterpreterIn, RAM_BYTES, Scenario, Stop, Truth};
use serde_json::Value;

use crate::routes::{assert_reports, by_gdb, by_probe, dumped, under_way};
use crate::support::{arenaprobe, rows};

const PLACES: [InterpreterIn; 3] = [
    InterpreterIn::Static,
    InterpreterIn::Heap,
    InterpreterIn::Stack,
];
const NO_ALARM: &[&str] = &["match", "consistent"];

fn branches(place: InterpreterIn) -> Scenario {
    Scenario::named("branches").unwrap().interpreter_in(place)
}

/// Checks the report from a dump with and without the ELF, from GDB, and from a probe that
/// searches everything.
fn on_every_route(scenario: &Scenario, check: impl Fn(&Value, &Truth)) {
    let run = scenario.run(Stop::AfterInvoke).unwrap();
    for elf in [Some(&run.elf), None] {
        println!("a dump, with {elf:?}");
        check(
            &arenaprobe!("report").args(elf).args(dumped(&run)).json(),
            &run.truth,
        );
    }
    let (machine, truth) = under_way(scenario);
    println!("GDB");
    check(
        &arenaprobe!("report", machine.elf)
            .args(by_gdb(&machine))
            .json(),
        &truth,
    );
    println!("a probe");
    let (_bridge, probe) = by_probe(&machine, Options::default());
    check(
        &arenaprobe!("report", machine.elf, "--search-all")
            .args(probe)
            .json(),
        &truth,
    );
}

fn finds_only_the_live_one(scenario: &Scenario) {
    on_every_route(scenario, |report, truth| {
        assert_reports(report, truth, NO_ALARM)
    });
}

/// RAM as `scenario` leaves it. Start-up clears variables, but not the heap or the stack.
fn left_by(scenario: &Scenario) -> (Vec<u8>, Truth) {
    let run = scenario.run(Stop::AfterInvoke).unwrap();
    (fs::read(&run.ram.path).unwrap(), run.truth)
}

#[test]
fn noise_is_not_taken_for_an_interpreter() {
    for (seed, place) in (1..).zip(PLACES) {
        finds_only_the_live_one(&branches(place).arena_in(ArenaIn::Heap).noisy_ram(seed));
    }
}

#[test]
fn noise_alone_holds_no_interpreter() {
    let scenario = branches(InterpreterIn::Heap).noisy_ram(4);
    let run = scenario.run(Stop::AtStart).unwrap();
    for elf in [Some(&run.elf), None] {
        let report = arenaprobe!("report").args(elf).args(dumped(&run));
        report.refuses("no MicroInterpreter was found");
    }
}

#[test]
fn an_earlier_interpreter_of_the_same_arena_is_passed_over() {
    let (ram, _) = left_by(&branches(InterpreterIn::Heap));
    for place in [InterpreterIn::Static, InterpreterIn::Stack] {
        finds_only_the_live_one(&branches(place).initial_ram(ram.clone()));
    }
}

#[test]
fn an_earlier_interpreter_of_another_model_is_passed_over() {
    let earlier = Scenario::new(samples::counting_loop()).arena_bytes(8 * 1024);
    for arena in [ArenaIn::Pool, ArenaIn::Heap] {
        let earlier = earlier.clone().arena_in(arena);
        let (ram, _) = left_by(&earlier.interpreter_in(InterpreterIn::Heap));
        finds_only_the_live_one(&branches(InterpreterIn::Static).initial_ram(ram));
    }
}

#[test]
fn an_interpreter_of_earlier_firmware_is_passed_over() {
    let (ram, _) = left_by(&Scenario::named("heap").unwrap());
    finds_only_the_live_one(&Scenario::named("keyword").unwrap().initial_ram(ram));
}

#[test]
fn an_intact_leftover_is_not_taken_for_the_live_one() {
    let (ram, _) = left_by(&Scenario::named("heap").unwrap());
    for place in [InterpreterIn::Static, InterpreterIn::Stack] {
        finds_only_the_live_one(&branches(place).initial_ram(ram.clone()));
    }
}

#[test]
fn a_leftover_is_doubted_before_this_boot_has_made_its_own() {
    let heap = Scenario::named("heap").unwrap();
    let (ram, _) = left_by(&heap);
    let (machine, _) = under_way(&heap.initial_ram(ram).stop(Stop::AtStart));
    let report = arenaprobe!("report", machine.elf)
        .args(by_gdb(&machine))
        .json();
    let doubts = |note: &Value| note.as_str().unwrap().contains("earlier boot");
    assert!(
        rows(&report["notes"]).iter().any(doubts),
        "{}",
        report["notes"]
    );
}

fn faulting(ranges: impl Into<Vec<Range<u32>>>) -> Options {
    Options {
        faulting: ranges.into(),
        ..Options::default()
    }
}

#[test]
fn the_search_goes_on_past_memory_that_faults() {
    let ram = Board::M4.ram;
    let holes = [ram + 0x8000..ram + 0x8400, ram + 0x1_0000..ram + 0x4_0000];
    for place in PLACES {
        let (machine, truth) = under_way(&branches(place));
        let (_bridge, probe) = by_probe(&machine, faulting(holes.clone()));
        let report = arenaprobe!("report", machine.elf, "--search-all").args(probe);
        assert_reports(&report.json(), &truth, NO_ALARM);
    }
}

#[test]
fn an_arena_that_cannot_be_read_is_named() {
    let (machine, truth) = under_way(&Scenario::named("external-ram").unwrap());
    let (start, bytes) = (
        truth.interpreter().arena_address,
        truth.interpreter().arena_bytes,
    );
    let arena = start..start + bytes;
    let (_bridge, probe) = by_probe(&machine, faulting([arena.clone()]));
    let report = arenaprobe!("report", machine.elf).args(probe).json();
    let missing = rows(&report["missing"])[0]["address"].as_u64().unwrap();
    assert!(arena.contains(&(missing as u32)), "{}", report["missing"]);
    assert_eq!(
        report["interpreters"][0]["arena"]["used_bytes"],
        Value::Null
    );
}

#[test]
fn external_ram_that_nothing_names_is_never_read() {
    let (machine, truth) = under_way(&branches(InterpreterIn::Heap).noisy_ram(5));
    let (bridge, probe) = by_probe(&machine, Options::default());
    let report = arenaprobe!("report", machine.elf, "--search-all").args(probe);
    assert_reports(&report.json(), &truth, NO_ALARM);
    let reads = bridge.take_counters().reads;
    let end_of_ram = Board::M4.ram + RAM_BYTES;
    assert!(reads.iter().any(|read| read.end == end_of_ram));
    assert_eq!(reads.iter().find(|read| read.end > end_of_ram), None);
}
