//! Titled sentences and tables, laid out as lines of a given width.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::draw;
use crate::theme::{self, Paint, Theme};

const GAP: usize = 2;
const MIN_BAR: usize = 6;
const MAX_BAR: usize = 40;

#[derive(Clone, Debug)]
pub struct Section {
    pub title: &'static str,
    /// Stands quietly beside the title.
    pub note: String,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub enum Block {
    Text(Style, String),
    Table(Table),
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// One that starts with `>` aligns its column to the right. A column of no cells is left out.
    pub headings: Vec<String>,
    pub rows: Vec<Row>,
    /// The last column is a tensor's name, which loses its start where there is no room.
    pub ends_with_name: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Row {
    pub cells: Vec<String>,
    pub style: Style,
    /// Drawn before the last column: the fill, the part and the whole.
    pub bar: Option<(Paint, u64, u64)>,
}

impl Block {
    pub(super) fn plain(text: impl Into<String>) -> Self {
        Self::Text(theme::PLAIN, text.into())
    }
}

impl Row {
    pub(super) fn new(cells: impl IntoIterator<Item = String>) -> Self {
        Self {
            cells: cells.into_iter().collect(),
            ..Self::default()
        }
    }
}

impl Section {
    pub fn lines(&self, theme: Theme, width: u16) -> Vec<Line<'static>> {
        let title = draw::noted(draw::title(self.title), &self.note);
        let mut lines = vec![draw::with_rule(title, width.into())];
        let inner = width.saturating_sub(2);
        for block in &self.blocks {
            let body = match block {
                Block::Table(table) => table.lines(theme, inner.into()),
                Block::Text(style, text) => {
                    let styled = |line| Line::from(Span::styled(line, *style));
                    draw::wrapped(text, inner).into_iter().map(styled).collect()
                }
            };
            lines.extend(body.into_iter().map(|mut line| {
                line.spans.insert(0, Span::raw(" "));
                line
            }));
        }
        lines
    }
}

impl Table {
    pub(super) fn new(headings: &[&str], rows: impl IntoIterator<Item = Row>) -> Self {
        Self {
            headings: headings.iter().map(|&heading| heading.to_owned()).collect(),
            rows: rows.into_iter().collect(),
            ends_with_name: false,
        }
    }

    fn widths(&self) -> Vec<usize> {
        let width = |(column, heading): (usize, &String)| {
            let cells = self.rows.iter().filter_map(|row| row.cells.get(column));
            match cells.map(|cell| cell.width()).max().unwrap_or(0) {
                0 => 0,
                widest => widest.max(heading.trim_start_matches('>').width()) + GAP,
            }
        };
        self.headings.iter().enumerate().map(width).collect()
    }

    fn lines(&self, theme: Theme, width: usize) -> Vec<Line<'static>> {
        let widths = self.widths();
        let has_bars = self.rows.iter().any(|row| row.bar.is_some());
        let spare = width.saturating_sub(widths.iter().sum());
        let bar_width = if has_bars && spare >= MIN_BAR {
            spare.min(MAX_BAR)
        } else {
            0
        };
        let headings = Row {
            style: theme::DIM,
            ..Row::new(
                self.headings
                    .iter()
                    .map(|h| h.trim_start_matches('>').to_owned()),
            )
        };
        let has_headings = headings.cells.iter().any(|cell| !cell.is_empty());
        let rows = has_headings
            .then_some(&headings)
            .into_iter()
            .chain(&self.rows);
        let line = |row: &Row| {
            let mut line = Line::default();
            for (column, (cell, &room)) in row.cells.iter().zip(&widths).enumerate() {
                let is_last = column + 1 == widths.len();
                if is_last && bar_width > 0 {
                    let bar = row
                        .bar
                        .map(|(paint, part, whole)| theme.bar(paint, part, whole, bar_width));
                    let rest = bar_width + GAP - bar.as_ref().map_or(0, Span::width);
                    line.extend(bar.into_iter().chain([Span::raw(" ".repeat(rest))]));
                }
                let padding = " ".repeat(room.saturating_sub(cell.width() + GAP));
                let gap = if is_last { "" } else { "  " };
                let text = match self.headings[column].starts_with('>') {
                    _ if room == 0 => continue,
                    true => format!("{padding}{cell}{gap}"),
                    false if !is_last => format!("{cell}{padding}{gap}"),
                    false if self.ends_with_name => {
                        draw::ending(cell, width.saturating_sub(line.width()))
                    }
                    false => cell.clone(),
                };
                line.push_span(Span::styled(text, row.style));
            }
            line
        };
        rows.map(line).collect()
    }
}
