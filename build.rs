//! Packs the release binary's relocations. Unoptimised code has 2.7 MB of them, and each start reads all.

use std::env;
use std::process::Command;

/// The first glibc that can load such a binary.
const FIRST_GLIBC: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name: &str| env::var(name).unwrap_or_default();
    // Only this machine's glibc is known. The profile `dist`, which is for other machines, says "debug".
    let is_for_this_machine = variable("TARGET") == variable("HOST")
        && variable("CARGO_CFG_TARGET_ENV") == "gnu"
        && variable("PROFILE") == "release";
    if is_for_this_machine && glibc().is_some_and(|version| version >= FIRST_GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc() -> Option<(u32, u32)> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output();
    let printed = String::from_utf8(output.ok()?.stdout).ok()?;
    let mut numbers = printed.trim().strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
