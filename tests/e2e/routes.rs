//! The three ways to a target's memory: a dump, a GDB server and a probe.

use std::ffi::OsString;

use fixtures::bridge::{Bridge, Options};
use fixtures::{Machine, Run, Scenario, Truth};
use serde_json::Value;

use crate::support::{assert_reads_as, rows};

/// The verdicts for healthy firmware whose scratch requests are gone.
pub const FITS: &[&str] = &["match", "consistent"];

/// The arguments for a run's models and dumps, without its ELF.
pub fn dumped(run: &Run) -> Vec<OsString> {
    let dumps = run.dumps().map(|dump| dump.argument().into());
    run.models.iter().map(Into::into).chain(dumps).collect()
}

/// Firmware in which every interpreter has returned from an Invoke(), or which has stopped.
pub fn under_way(scenario: &Scenario) -> (Machine, Truth) {
    let machine = scenario.start().unwrap();
    let truth = machine.wait_until_under_way().unwrap();
    (machine, truth)
}

pub fn by_gdb(machine: &Machine) -> [String; 2] {
    ["--gdb".into(), machine.gdb.to_string()]
}

/// A probe in front of `machine`, and the arguments that attach to it.
pub fn by_probe(machine: &Machine, options: Options) -> (Bridge, [String; 6]) {
    let bridge = machine.bridge(options).unwrap();
    let (selector, chip) = (bridge.selector(), machine.board.chip);
    let arguments = ["--probe", &selector, "--chip", chip, "--protocol", "swd"];
    (bridge, arguments.map(String::from))
}

/// The report has the firmware's interpreters and no others, each with the firmware's figures and
/// one of these verdicts.
#[track_caller]
pub fn assert_reports(report: &Value, truth: &Truth, verdicts: &[&str]) {
    let reported = rows(&report["interpreters"]);
    let mut expected: Vec<_> = truth.interpreters.iter().collect();
    expected.sort_by_key(|interpreter| interpreter.address);
    let found: Vec<_> = reported.iter().map(|it| &it["target"]["address"]).collect();
    let addresses: Vec<Value> = expected.iter().map(|it| it.address.into()).collect();
    assert_eq!(found, Vec::from_iter(&addresses), "{}", report["notes"]);
    assert!(rows(&report["interpreters_without_model"]).is_empty());
    for (entry, interpreter) in reported.iter().zip(expected) {
        assert_reads_as(entry, interpreter);
        assert_eq!(entry["model"]["address"], interpreter.model_address);
        assert_eq!(entry["target"]["damage"], Value::Array(Vec::new()));
        let check = &entry["cross_check"];
        assert!(verdicts.iter().any(|it| check["verdict"] == *it), "{check}");
        if check["verdict"] == "match" {
            for row in rows(&entry["tensors"])
                .iter()
                .chain(rows(&entry["scratch"]))
            {
                assert_eq!(row["host_offset"], row["offset"], "{row}");
            }
        }
    }
}
