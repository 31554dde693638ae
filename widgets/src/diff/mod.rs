//! The words and the tables of a comparison, which the text and the screen share.

mod sheet;
mod words;

pub use sheet::{Row, Sheet};
pub use words::{explanation, sizes_line, values_verdict};
