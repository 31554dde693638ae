//! Widgets that draw `arenaprobe_runtime`'s values.
//!
//! These are the internals of the `arenaprobe` binary, with no stable API. Nothing here knows of
//! targets, keys or threads. Widgets draw with any glyph and with the colours of `theme`;
//! `Theme::finish` then fits the whole frame to `NO_COLOR` and `--ascii`.

pub mod arena_bar;
pub mod details;
pub mod diff;
pub mod draw;
pub mod findings;
pub mod map;
pub mod ops;
pub mod plan;
pub mod scene;
pub mod table;
pub mod tensors;
pub mod theme;
pub mod totals;
pub mod values;

pub use scene::Scene;
pub use theme::{Paint, Theme};
