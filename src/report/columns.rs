//! Plain-text tables.

use unicode_width::UnicodeWidthStr;

/// Rows of cells under headings; a heading that starts with `>` aligns its column to the right.
pub struct Columns {
    right_aligned: Vec<bool>,
    rows: Vec<Vec<String>>,
}

impl Columns {
    pub fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        let headings = headings.into_iter().map(|heading| {
            (
                heading.starts_with('>'),
                heading.trim_start_matches('>').to_owned(),
            )
        });
        let (right_aligned, headings) = headings.unzip();
        Self {
            right_aligned,
            rows: vec![headings],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// Indented by two. A column with no contents is left out, and so is a row of empty headings.
    pub fn render(&self) -> String {
        let width_of = |column: usize| {
            let widths = || {
                self.rows
                    .iter()
                    .filter_map(move |row| row.get(column))
                    .map(|cell| cell.width())
            };
            widths()
                .skip(1)
                .any(|width| width > 0)
                .then(|| widths().max().unwrap_or(0))
        };
        let widths: Vec<Option<usize>> = (0..self.right_aligned.len()).map(width_of).collect();
        let mut text = String::new();
        for row in self
            .rows
            .iter()
            .filter(|row| row.iter().any(|cell| !cell.is_empty()))
        {
            for ((cell, width), right_aligned) in row.iter().zip(&widths).zip(&self.right_aligned) {
                let Some(width) = width else { continue };
                let padding = " ".repeat(width - cell.width());
                text.extend(if *right_aligned {
                    ["  ", &padding, cell]
                } else {
                    ["  ", cell, &padding]
                });
            }
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
        text
    }
}
