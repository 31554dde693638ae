//! TensorFlow Lite Micro as data: models, plans, struct layouts, snapshots and findings.
//!
//! These are the internals of the `arenaprobe` binary, with no stable API. Nothing here touches a
//! terminal, probe, socket, file or process.
