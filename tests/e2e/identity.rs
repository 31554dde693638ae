//! Booting a live target, and telling whether it runs the ELF.

use fixtures::model::samples;
use fixtures::{Scenario, Variant};

use crate::attached::{Attached, ROUTES, Route};
use crate::recorded::assert_ends_as;
use crate::routes::{FITS, assert_reports};
use crate::scenarios::named;

#[test]
fn reset_works_behind_a_bootloader_and_under_the_reset_pin() {
    for route in ROUTES {
        let target = Attached::by(route, &named("bootloader"));
        let truth = target.truth();
        let flags = [&["--reset"][..], &["--connect-under-reset"]];
        for flags in flags
            .into_iter()
            .take(if matches!(route, Route::Probe) { 2 } else { 1 })
        {
            let boots = target.truth().boots;
            assert!(!target.record(flags).text().contains("was reset"));
            assert_ends_as(&target.recording(), truth.interpreter());
            assert!(target.truth().boots > boots);
            target.assert_left_alone();
        }
    }
}

#[test]
fn another_elf_is_refused_unless_told_otherwise() {
    let other = named("branches")
        .variant(Variant::WideEnums)
        .firmware()
        .unwrap()
        .elf;
    let resized = Scenario::linked(samples::branches()).arena_bytes(24 * 1024);
    let almost = resized
        .clone()
        .arena_bytes(25 * 1024)
        .firmware()
        .unwrap()
        .elf;
    for (route, scenario, elf) in [
        (Route::Probe, named("branches"), other),
        (Route::Gdb, resized, almost),
    ] {
        let mut target = Attached::by(route, &scenario);
        target.arguments[0] = elf.into();
        target
            .record(&["--reset"])
            .refuses("the target does not run this ELF");
        assert_eq!(target.truth().boots, 1);
        target.assert_left_alone();
        if matches!(route, Route::Gdb) {
            let report = target.command("report").arg("--ignore-elf-mismatch").json();
            assert_reports(&report, &target.truth(), FITS);
            assert!(
                report["notes"]
                    .to_string()
                    .contains("does not run this ELF")
            );
        }
    }
}

#[test]
fn a_patched_checksum_and_an_appended_signature_are_tolerated() {
    let scenario = Scenario::linked(samples::branches()).arena_bytes(24 * 1024);
    let length = std::fs::read(scenario.firmware().unwrap().image)
        .unwrap()
        .len();
    let target = Attached::by(
        Route::Probe,
        &scenario
            .patch_flash(0x1c, [0xa5; 4])
            .patch_flash(length, [0x5a; 256]),
    );
    assert_eq!(target.notes(), "[]");
    let reads = target.bridge().take_counters().reads;
    let of_flash = reads.iter().filter(|read| read.start < 0x2000_0000);
    assert!(of_flash.map(|read| read.len()).sum::<usize>() < 3000);
}
