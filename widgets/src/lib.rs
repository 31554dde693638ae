//! Widgets that draw `arenaprobe_runtime`'s values.
//!
//! These are the internals of the `arenaprobe` binary, with no stable API. Nothing here knows of
//! targets, keys or threads.
