//! Discovery in RAM that starts as noise, holds what an earlier boot left, or cannot all be read.

use std::fs;
use std::ops::Range;

use fixtures::bridge::Options;
use fixtures::model::samples;
use fixtures::{ArenaIn, Board, InterpreterIn, RAM_BYTES, Scenario, Stop, Truth};
use serde_json::Value;

use crate::attached::{Attached, Route};
use crate::routes::{FITS, assert_reports, by_gdb, by_probe, dumped, under_way};
use crate::scenarios::{after_invoke, named};
use crate::support::{arenaprobe, assert_reads_as, rows};

const PLACES: [InterpreterIn; 3] = [
    InterpreterIn::Static,
    InterpreterIn::Heap,
    InterpreterIn::Stack,
];

fn branches(place: InterpreterIn) -> Scenario {
    named("branches").interpreter_in(place)
}

/// Checks the report from a dump with and without the ELF, from GDB, and from a probe that
/// searches everything.
fn on_every_route(scenario: &Scenario, check: impl Fn(&Value, &Truth)) {
    let run = after_invoke(scenario);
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
        assert_reports(report, truth, FITS)
    });
}

/// RAM as `scenario` leaves it. Start-up clears variables, but not the heap or the stack.
fn left_by(scenario: &Scenario) -> (Vec<u8>, Truth) {
    let run = after_invoke(scenario);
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

/// Nothing may prove an intact leftover dead. It is then listed last, with a note.
fn puts_the_live_one_first(scenario: &Scenario, earlier: &Truth) {
    let leftover = format!("{:#010x}", earlier.interpreter().address);
    on_every_route(scenario, |report, truth| {
        let (live, others) = rows(&report["interpreters"]).split_first().unwrap();
        assert_eq!(live["target"]["address"], truth.interpreter().address);
        assert_reads_as(live, truth.interpreter());
        let notes = report["notes"].to_string();
        assert!(others.is_empty() || notes.contains(&leftover), "{notes}");
    });
}

#[test]
fn an_interpreter_of_earlier_firmware_is_not_taken_for_the_live_one() {
    let (ram, earlier) = left_by(&named("heap"));
    puts_the_live_one_first(&named("keyword").initial_ram(ram), &earlier);
}

#[test]
fn an_intact_leftover_is_not_taken_for_the_live_one() {
    let (ram, earlier) = left_by(&named("heap"));
    for place in [InterpreterIn::Static, InterpreterIn::Stack] {
        puts_the_live_one_first(&branches(place).initial_ram(ram.clone()), &earlier);
    }
}

#[test]
fn a_leftover_is_passed_over_before_this_boot_has_made_its_own() {
    let (ram, earlier) = left_by(&named("heap"));
    let address = format!("{:#010x}", earlier.interpreter().address);
    let hint = format!("passed over as a leftover; --interpreter {address} reads it");
    for name in ["heap", "keyword"] {
        let restarted = named(name).initial_ram(ram.clone());
        let target = Attached::by(Route::Gdb, &restarted.stop(Stop::AtStart));
        let report = || target.command("report");
        report().refuses(&hint);
        if name == "heap" {
            let report = report().args(["--interpreter", &address]).json();
            assert_reads_as(&report["interpreters"][0], earlier.interpreter());
        }
    }
}

#[test]
fn without_an_elf_such_a_leftover_is_shown_with_a_doubt() {
    let heap = named("heap");
    let (ram, _) = left_by(&heap);
    let run = heap.initial_ram(ram).run(Stop::AtStart).unwrap();
    let notes = arenaprobe!("report").args(dumped(&run)).json()["notes"].to_string();
    assert!(
        notes.contains("may be left from an earlier boot"),
        "{notes}"
    );
}

#[test]
fn a_partial_search_is_named_when_an_array_has_room_for_more_arenas() {
    for (name, has_room) in [("branches", true), ("global", false)] {
        let notes = Attached::by(Route::Gdb, &named(name)).notes();
        assert_eq!(notes.contains("--search-all"), has_room, "{name}");
    }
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
        let target = Attached::by_probe(&branches(place), faulting(holes.clone()));
        let report = target.command("report").arg("--search-all").json();
        assert_reports(&report, &target.truth(), FITS);
    }
}

#[test]
fn an_arena_that_cannot_be_read_is_named() {
    let (machine, truth) = under_way(&named("external-ram"));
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
    let target = Attached::by(Route::Probe, &branches(InterpreterIn::Heap).noisy_ram(5));
    let report = target.command("report").arg("--search-all").json();
    assert_reports(&report, &target.truth(), FITS);
    let reads = target.bridge().take_counters().reads;
    let end_of_ram = Board::M4.ram + RAM_BYTES;
    assert!(reads.iter().any(|read| read.end == end_of_ram));
    assert_eq!(reads.iter().find(|read| read.end > end_of_ram), None);
}
