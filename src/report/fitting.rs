//! How to make one interpreter fit: what the Plan view draws and `report` prints.

use arenaprobe_runtime::diagnosis::{Minimum, Peak, Stage, minimum_arena};
use arenaprobe_runtime::firmware::{Elf, SymbolKind};
use arenaprobe_runtime::ids::{Address, BufferId, Span, align_up};
use arenaprobe_runtime::model::Model;
use arenaprobe_runtime::occupancy::Occupancy;
use arenaprobe_runtime::optimize::{Comparison, PeakBuffer};
use arenaprobe_runtime::placement::{Board, Needs, Part, Placement, Traffic, Usage};
use arenaprobe_runtime::snapshot::Interpreter;
use arenaprobe_widgets::draw::wrapped;
use arenaprobe_widgets::plan::{self, Block, Section};
use serde_json::{Value, json};

use super::columns::Columns;
use super::text::section;
use crate::source::Opened;

const TEXT_WIDTH: u16 = 98;

pub struct Fitting<'a> {
    interpreter: &'a Interpreter,
    comparison: Comparison,
    pub minimum: Minimum,
    needs: Needs,
    placement: Option<Placement>,
    /// Of external RAM, in bytes a second.
    pub bandwidth: Option<u64>,
}

impl<'a> Fitting<'a> {
    pub fn new(interpreter: &'a Interpreter, occupancy: &Occupancy, opened: &Opened) -> Self {
        let minimum = need(interpreter, opened);
        let needs = Needs::of(interpreter, &minimum);
        let elf = opened
            .elf
            .as_deref()
            .filter(|_| interpreter.target.is_none());
        let board = Board {
            banks: &opened.clues.banks,
            firmware: opened.clues.firmware.as_deref(),
            model_address: elf.and_then(|elf| address_in(elf, &interpreter.model)),
        };
        Self {
            interpreter,
            comparison: Comparison::new(interpreter, occupancy),
            placement: Placement::new(interpreter, board, needs),
            minimum,
            needs,
            bandwidth: None,
        }
    }

    pub fn plans(&self) -> Vec<Section> {
        plan::comparison(self.interpreter, &self.comparison, self.needs)
    }

    pub fn memories(&self) -> Vec<Section> {
        let sections = self
            .placement
            .iter()
            .flat_map(|p| plan::memories(p, self.bandwidth));
        sections.collect()
    }

    pub fn traffic(&self) -> Option<Section> {
        Some(plan::traffic(
            &self.interpreter.model,
            self.placement.as_ref()?,
        ))
    }

    pub fn text(&self) -> String {
        let sections = self
            .traffic()
            .into_iter()
            .chain(self.memories())
            .chain(self.plans());
        sections.map(|section| as_text(&section)).collect()
    }

    pub fn json(&self) -> [(String, Value); 2] {
        let placement = self
            .placement
            .as_ref()
            .map(|p| placement_json(p, self.bandwidth));
        [
            ("plans".into(), self.plans_json()),
            ("placement".into(), placement.into()),
        ]
    }

    fn plans_json(&self) -> Value {
        let comparison = &self.comparison;
        let peak_op = comparison
            .peak
            .and_then(|time| self.interpreter.plan.op_at(time));
        let large_scratch = comparison.large_scratch.iter().map(|scratch| {
            json!({"subgraph": scratch.op.subgraph, "op": scratch.op.index, "bytes": scratch.bytes})
        });
        json!({
            "tensor_sum_bytes": comparison.tensor_sum,
            "linear_bytes": comparison.linear,
            "greedy_bytes": comparison.greedy,
            "offline_bytes": comparison.offline,
            "best_bytes": comparison.best,
            "lower_bound_bytes": comparison.lower_bound,
            "padding_bytes": comparison.padding,
            "fragmentation_bytes": comparison.fragmentation(),
            "peak_op": peak_op,
            "peak_buffers": Vec::from_iter(comparison.peak_buffers.iter().map(peak_buffer_json)),
            "peak_as_int8_bytes": comparison.all_int8,
            "large_scratch": Vec::from_iter(large_scratch),
            "tail_exceeds_head": (self.needs.tail > self.needs.head)
                .then_some(true)
                .or(self.needs.is_tail_exact.then_some(false)),
        })
    }
}

/// A diagnosis gives a bare model the least head that any kernels allow. Here the user has named
/// the kernels, so their plan counts.
fn need(interpreter: &Interpreter, opened: &Opened) -> Minimum {
    if interpreter.target.is_some() {
        let replayed = opened
            .replay_of(interpreter)
            .and_then(|replay| replay.minimum());
        return replayed.unwrap_or_else(|| minimum_arena(&opened.snapshot, interpreter));
    }
    let least = minimum_arena(&opened.snapshot, interpreter);
    let finished = Peak {
        stage: Stage::IoTensors,
        op: None,
        front: interpreter.plan.head_bytes,
        tail: least.set_by.map_or(0, |peak| peak.tail),
    };
    match align_up(finished.front.saturating_add(finished.tail)) {
        bytes if bytes > least.bytes => Minimum {
            bytes,
            set_by: Some(finished),
            ..least
        },
        _ => least,
    }
}

/// The variable that holds `model`.
fn address_in(elf: &Elf, model: &Model) -> Option<Address> {
    let (memory, bytes) = (elf.initial_memory(), model.bytes.len() as u64);
    let symbols = elf.firmware.symbols.iter();
    let mut large = symbols.filter(|s| s.kind == SymbolKind::Object && s.span.bytes >= bytes);
    let holds = |start| {
        memory
            .get(Span::new(start, bytes))
            .is_some_and(|held| held == model.bytes)
    };
    large
        .find(|symbol| holds(symbol.span.start))
        .map(|symbol| symbol.span.start)
}

fn as_text(source: &Section) -> String {
    let block = |block: &Block| match block {
        Block::Text(_, text) => {
            let lines = wrapped(text, TEXT_WIDTH).into_iter();
            lines.map(|line| format!("  {line}\n")).collect()
        }
        Block::Table(table) => {
            let mut columns = Columns::new(table.headings.iter().map(String::as_str));
            table
                .rows
                .iter()
                .for_each(|row| columns.row(row.cells.clone()));
            columns.render()
        }
    };
    let title = match source.note.as_str() {
        "" => source.title.to_owned(),
        note => format!("{}: {note}", source.title),
    };
    section(&title, source.blocks.iter().map(block).collect())
}

fn peak_buffer_json(buffer: &PeakBuffer) -> Value {
    let (tensor, scratch) = match buffer.id {
        BufferId::Tensor(id) => (Some(id), None),
        BufferId::Scratch(index) => (None, Some(index)),
    };
    json!({
        "tensor": tensor,
        "scratch": scratch,
        "bytes": buffer.bytes,
        "peak_without_bytes": buffer.peak_without,
        "peak_as_int8_bytes": buffer.peak_as_int8,
    })
}

fn by_part<T: Into<Value>>(value: impl Fn(Part) -> T) -> Value {
    Value::from_iter(Part::ALL.map(|part| (part.name(), value(part))))
}

fn placement_json(placement: &Placement, bandwidth: Option<u64>) -> Value {
    let seconds = |bytes: u64| bandwidth.map(|bandwidth| bytes as f64 / bandwidth as f64);
    let traffic = placement
        .traffic
        .iter()
        .map(|(op, Traffic { read, written })| {
            json!({
                "subgraph": op.subgraph,
                "op": op.index,
                "read_bytes": by_part(|part| read[part as usize]),
                "written_bytes": by_part(|part| written[part as usize]),
            })
        });
    let advice = placement.advice.steps.iter().map(|step| {
        json!({
            "move": step.part.name(),
            "freed_bytes": step.freed_bytes,
            "traffic_bytes": step.traffic_bytes,
            "estimated_seconds": seconds(step.traffic_bytes),
            "enough": step.is_enough,
            "text": step.text,
        })
    });
    json!({
        "memories": Vec::from_iter(placement.usages.iter().map(usage_json)),
        "held_by": by_part(|part| placement.home(part).map(|usage| usage.bank.name.as_str())),
        "assumed": Vec::from_iter(placement.assumed.iter().map(|part| part.name())),
        "external_traffic_bytes": placement.external_traffic(),
        "estimated_seconds": seconds(placement.external_traffic()),
        "pressure": placement.advice.pressure,
        "advice": Vec::from_iter(advice),
        "warnings": placement.advice.warnings,
        "traffic": Vec::from_iter(traffic),
    })
}

fn usage_json(usage: &Usage) -> Value {
    let contents = usage.contents.iter();
    json!({
        "name": usage.bank.name,
        "kind": usage.bank.kind,
        "address": usage.bank.span.start,
        "bytes": usage.size(),
        "used_bytes": usage.used(),
        "contents": Value::from_iter(contents.map(|(what, bytes)| (what.name().replace(' ', "_"), *bytes))),
    })
}
