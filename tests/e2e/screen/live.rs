//! The screen in a real terminal, on real firmware behind the probe bridge.

use arenaprobe_runtime::text::grouped;
use fixtures::bridge::{Bridge, CYCLES_PER_RUN, Options};
use fixtures::{Machine, Scenario};

use super::pty::Pty;
use crate::routes::{by_probe, under_way};
use crate::support::arenaprobe;

fn attach(machine: &Machine, flags: &[&str]) -> (Bridge, Pty) {
    let (bridge, probe) = by_probe(machine, Options::default());
    let arguments = [machine.elf.to_str().unwrap()]
        .into_iter()
        .chain(flags.iter().copied());
    (
        bridge,
        Pty::start(arguments.chain(probe.iter().map(String::as_str)), &[]),
    )
}

fn running(name: &str) -> Machine {
    under_way(&Scenario::named(name).unwrap()).0
}

/// A breakpoint that was left behind would stop the firmware within one Invoke().
fn assert_runs_on(machine: &Machine) {
    let before = machine.truth().unwrap().invocations();
    machine
        .wait_until(|truth| truth.invocations() >= before + 3)
        .unwrap();
}

#[test]
fn stepping_forth_and_back_and_saving() {
    let machine = running("demo");
    let (_bridge, mut pty) = attach(&machine, &["--reset"]);
    pty.expect("", &["stopped", "after AllocateTensors()", "✓ match"]);
    pty.expect("nn", &["stopped", "op 1 CONV_2D"]);
    pty.expect("p", &["op 0 CONV_2D in history"]);
    pty.expect(":5\r", &["op 5 DEPTHWISE_CONV_2D has not run"]);
    pty.expect("u4", &["stopped", "as read after op 5"]);
    pty.expect("f", &["stopped", "op 11 SOFTMAX", "as read after op 11"]);
    pty.expect("w\r", &["Wrote 12 ops to run.arena"]);
    pty.expect("E\r", &["Wrote 13 tensors to tensors.npz"]);
    pty.expect("c", &["running"]);
    pty.expect(" ", &["stopped"]);
    assert_eq!(pty.end("q"), 0);
    assert_runs_on(&machine);
    let compared = arenaprobe!("diff", pty.file("run.arena"), pty.file("tensors.npz")).text();
    assert!(compared.contains("12 tensors compared"), "{compared}");
}

#[test]
fn a_signal_leaves_the_core_running_without_breakpoints() {
    let machine = running("demo");
    let (_bridge, mut pty) = attach(&machine, &[]);
    pty.expect("", &["stopped"]);
    pty.expect(
        "Bconcatenation\rc",
        &["stopped", "break CONCATENATION", "op 7 CONCATENATION"],
    );
    pty.signal("TERM");
    assert_eq!(pty.end(""), 0);
    assert_runs_on(&machine);
}

#[test]
fn what_was_read_outlives_the_link() {
    let machine = running("demo");
    let (bridge, mut pty) = attach(&machine, &[]);
    pty.expect("", &["stopped"]);
    pty.expect("nnn4", &["stopped", "as read after op 2"]);
    drop(bridge);
    pty.expect("", &["disconnected", "R reconnect"]);
    pty.expect("n", &["The link is down"]);
    pty.expect("p", &["as read after op 1"]);
    pty.expect("w\r", &["Wrote 3 ops"]);
    pty.end("q");
}

#[test]
fn a_target_that_cannot_be_reached_says_so_on_the_screen_and_after_it() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || drop(listener.accept()));
    let mut pty = Pty::start(["--gdb", &address], &[]);
    pty.expect("", &["No link to the target"]);
    pty.expect("?", &["─ Help"]);
    assert_eq!(pty.end("q"), 2);
    assert!(pty.screen().contents().contains("error: "));
}

#[test]
fn a_failed_allocation_is_shown() {
    let machine = running("person-detect-too-small");
    let (_bridge, mut pty) = attach(&machine, &["--reset"]);
    pty.expect("", &["trouble", "not allocated"]);
    assert_eq!(pty.end("q"), 1);
}

#[test]
fn the_guard_and_a_watchpoint_lead_to_the_line_that_overruns() {
    let machine = running("overrun");
    let (_bridge, mut pty) = attach(&machine, &[]);
    pty.expect("", &["stopped"]);
    pty.expect("a", &["guard on"]);
    pty.expect("c", &["stopped", "Guard: op", "damage in 1"]);
    pty.expect("1aW\r", &["guard off", "watch 0x"]);
    // The damaged tensor's own op writes there first.
    let first = pty.expect("c", &["stopped", "wrote"]);
    assert!(!first.contains("stray.cpp"), "{first}");
    pty.expect("c", &["stopped", "stray.cpp"]);
    assert_eq!(pty.end("q"), 1);
}

#[test]
fn watching_never_stops_the_target() {
    let machine = running("demo");
    let (_bridge, mut pty) = attach(&machine, &["--watch"]);
    pty.expect("", &["running", "may be torn", "─ Target"]);
    assert_runs_on(&machine);
    assert_eq!(pty.end("q"), 0);
}

#[test]
fn cycles_have_a_column_only_where_the_core_counts_them() {
    for cycle_counter in [true, false] {
        let machine = running("demo");
        let (_bridge, probe) = by_probe(
            &machine,
            Options {
                cycle_counter,
                ..Options::default()
            },
        );
        let elf = machine.elf.display().to_string();
        let mut pty = Pty::start([elf].into_iter().chain(probe), &[]);
        pty.expect("", &["stopped"]);
        let ops = pty.expect("n2", &["after op 0", "live at op 0"]);
        assert_eq!(ops.contains("cycles"), cycle_counter, "{ops}");
        assert_eq!(
            ops.contains(&grouped(CYCLES_PER_RUN.into())),
            cycle_counter,
            "{ops}"
        );
        assert_eq!(pty.end("q"), 0);
    }
}
