//! One line of totals for the three regions: model, activations, and op data with scratch.

use arenaprobe_runtime::snapshot::Certainty;
use arenaprobe_runtime::text::grouped;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use crate::{Scene, draw, theme};

pub struct Totals<'a> {
    pub scene: Scene<'a>,
    /// The ELF section that holds the model.
    pub model_section: Option<&'a str>,
}

impl Totals<'_> {
    /// At `detail` 0 the figures alone; each level up says more about them.
    fn line(&self, detail: u8) -> Line<'static> {
        let interpreter = self.scene.interpreter;
        let totals = self.scene.occupancy.totals;
        let when = |level: u8, note: String| if detail >= level { note } else { String::new() };
        let mut weights = String::new();
        if let Some(target) = &interpreter.target {
            weights += &when(1, format!(" at {}", target.model_address));
        }
        if let Some(section) = self.model_section {
            weights += &when(2, format!(" in {section}"));
        }
        let model = grouped(interpreter.model.bytes.len() as u64);
        weights += &when(3, format!(" (whole model {model})"));
        let scratch = match interpreter.scratch_certainty {
            _ if totals.unsized_scratch > 0 => ("unknown".to_owned(), ""),
            Certainty::Unknown => ("unknown".to_owned(), ""),
            Certainty::Predicted => (grouped(totals.scratch), " predicted"),
            Certainty::Replayed if detail > 1 => (grouped(totals.scratch), " replayed"),
            _ => (grouped(totals.scratch), ""),
        };
        let mut parts = vec![
            figure("weights", grouped(totals.weights), weights),
            figure(
                "activations",
                grouped(totals.activations),
                when(2, " at most".into()),
            ),
            figure("scratch", scratch.0, scratch.1.to_owned()),
        ];
        if let Some(arena) = interpreter.arena() {
            let note = when(2, " with tables, in the tail".into());
            parts.push(figure("op data", grouped(arena.tail.bytes), note));
        }
        draw::fitting(parts, if detail > 1 { "  ·  " } else { "  " }, u16::MAX)
    }
}

fn figure(name: &str, value: String, note: String) -> Line<'static> {
    Line::from(vec![
        Span::styled(format!("{name} "), theme::DIM),
        Span::raw(value),
        Span::styled(note, theme::DIM),
    ])
}

impl Widget for Totals<'_> {
    fn render(self, area: Rect, buf: &mut Buffer) {
        let mut lines = (1..=3).rev().map(|detail| self.line(detail));
        let fullest = lines.find(|line| line.width() <= area.width.into());
        draw::line(fullest.unwrap_or_else(|| self.line(0)), area, buf);
    }
}
