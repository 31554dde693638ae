//! The Plan view: the planners compared, the peak, and the memories.

use arenaprobe_runtime::snapshot::Certainty;
use arenaprobe_widgets::draw::{self, take_bottom, take_left, take_top};
use arenaprobe_widgets::plan::Section;
use arenaprobe_widgets::{Scene, Theme, theme};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::Move;
use crate::report::fitting::Fitting;
use crate::tui::App;

/// From this width on, the memories stand beside the plans.
const TWO_COLUMNS: u16 = 150;

#[derive(Default)]
pub struct Panel {
    /// Comparing plans takes a search, which is too slow for every frame.
    made_for: Option<Basis>,
    columns: Vec<Vec<Line<'static>>>,
    top: usize,
    page: usize,
}

/// What can change the view while the model stays the same.
#[derive(PartialEq)]
struct Basis {
    width: u16,
    head_and_tail: (u64, Option<u64>),
    scratch: Certainty,
}

impl Panel {
    fn positions(&self) -> usize {
        let rows = self.columns.iter().map(Vec::len).max().unwrap_or(0);
        rows.saturating_sub(self.page) + 1
    }
}

pub fn draw(app: &App, scene: Scene, panel: &mut Panel, mut area: Rect, buf: &mut Buffer) {
    let interpreter = scene.interpreter;
    let basis = Some(Basis {
        width: area.width,
        head_and_tail: (
            interpreter.head_bytes(),
            interpreter.arena().map(|arena| arena.tail.bytes),
        ),
        scratch: interpreter.scratch_certainty,
    });
    if panel.made_for != basis {
        let fitting = Fitting::new(interpreter, scene.occupancy, &app.opened);
        (panel.columns, panel.made_for) = (columns(&fitting, scene.theme, area.width), basis);
    }
    panel.page = area.height.into();
    if panel.positions() > 1 {
        let footer = take_bottom(&mut area, 1);
        panel.page = area.height.into();
        let more = match (panel.positions() - 1).saturating_sub(panel.top) {
            0 => "↑ end".to_owned(),
            rows => format!("↓ {rows} more"),
        };
        draw::ends(Line::default(), Line::styled(more, theme::DIM), footer, buf);
    }
    panel.top = panel.top.min(panel.positions() - 1);
    let width = area.width / draw::cells(panel.columns.len());
    for lines in &panel.columns {
        let mut column = take_left(&mut area, width);
        for line in lines.iter().skip(panel.top).take(panel.page) {
            draw::line(line.clone(), take_top(&mut column, 1), buf);
        }
    }
}

fn columns(fitting: &Fitting, theme: Theme, width: u16) -> Vec<Vec<Line<'static>>> {
    let lines = |sections: Vec<Section>, width| {
        let each = sections.iter().map(|section| section.lines(theme, width));
        Vec::from_iter(each).join(&Line::default())
    };
    let (plans, mut memories) = (fitting.plans(), fitting.memories());
    memories.extend(fitting.traffic());
    match width >= TWO_COLUMNS && !memories.is_empty() {
        true => vec![lines(plans, width / 2 - 1), lines(memories, width / 2)],
        false => vec![lines([plans, memories].concat(), width)],
    }
}

pub fn navigate(app: &mut App, step: Move) {
    let panel = &mut app.panels.plan;
    // A key can come before the first frame. Drawing then sets the limit.
    let positions = panel
        .made_for
        .as_ref()
        .map_or(usize::MAX, |_| panel.positions());
    panel.top = step.apply(panel.top, positions, panel.page);
}
