//! How to make it fit: the planners compared, the peak, and the memories.
//!
//! The words and figures are put together once, as `Section`s, which the Plan view draws and
//! `report` prints.

mod comparison;
mod memories;
mod sheet;

pub use comparison::sections as comparison;
pub use memories::{sections as memories, traffic};
pub use sheet::{Block, Row, Section, Table};
