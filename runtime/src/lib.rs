//! TensorFlow Lite Micro as data: models, plans, struct layouts, snapshots and findings.
//!
//! These are the internals of the `arenaprobe` binary, with no stable API. Nothing here touches a
//! terminal, probe, socket, file or process.

pub mod diagnosis;
pub mod diff;
pub mod firmware;
pub mod generation;
pub mod guard;
pub mod history;
pub mod ids;
pub mod inspect;
pub mod kernels;
pub mod layout;
pub mod memory;
pub mod model;
pub mod occupancy;
pub mod optimize;
pub mod placement;
pub mod plan;
pub mod registers;
pub mod snapshot;
pub mod text;
pub mod values;
