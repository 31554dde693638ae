//! Memory and files that were saved as text.

pub mod file_listing;
pub mod intel_hex;
pub mod listing;
pub mod s_record;
pub mod text;

/// A line that cannot be read, and what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("line {number} {problem}")]
pub struct BadLine {
    number: usize,
    problem: String,
}

type Result<T> = std::result::Result<T, BadLine>;

fn bad_line<T>(number: usize, problem: String) -> Result<T> {
    Err(BadLine { number, problem })
}
