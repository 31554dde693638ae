//! What the release profile in Cargo.toml relies on.

use std::collections::BTreeSet;
use std::process::Command;

const MANIFEST: &str = include_str!("../../Cargo.toml");

/// With the features that the whole program turns on.
fn linked_by_the_runtime() -> BTreeSet<String> {
    let tree = Command::new(env!("CARGO"))
        .args(["tree", "--frozen", "--no-dedupe", "--prefix", "depth"])
        .args(["--package", "arenaprobe", "--edges", "normal,no-proc-macro"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(tree.status.success(), "{tree:?}");
    let tree = String::from_utf8(tree.stdout).unwrap();
    let rows = tree.lines().map(|line| {
        let (depth, rest) = line.split_at(line.find(char::is_alphabetic).unwrap());
        (depth, rest.split(' ').next().unwrap())
    });
    rows.skip_while(|row| *row != ("1", "arenaprobe-runtime"))
        .skip(1)
        .take_while(|(depth, _)| *depth != "1")
        .map(|(_, name)| name.to_owned())
        .collect()
}

fn unoptimised<'a>(crates: &'a BTreeSet<String>, manifest: &str) -> Vec<&'a String> {
    let listed = manifest.lines().filter_map(|line| {
        let (name, level) = line.split_once(".opt-level = ")?;
        name.trim_matches('"')
            .split('@')
            .next()
            .filter(|_| level != "0")
    });
    let listed = BTreeSet::from_iter(listed);
    Vec::from_iter(crates.iter().filter(|name| !listed.contains(name.as_str())))
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the list is that of Linux")]
fn every_crate_that_the_runtime_links_is_optimised() {
    let linked = linked_by_the_runtime();
    assert_eq!(unoptimised(&linked, MANIFEST), [""; 0]);
    let without = MANIFEST.replace("gimli.opt-level = \"s\"", "gimli.opt-level = 0");
    assert_eq!(unoptimised(&linked, &without), ["gimli"]);
}
