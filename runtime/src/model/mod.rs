//! A `.tflite` model as plain data.

use bytes::Bytes;

use crate::ids::{OpId, TensorId};

/// Every index in here has been checked, and every name is printable.
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// The whole flatbuffer.
    pub bytes: Bytes,
    pub version: u32,
    pub subgraphs: Vec<Subgraph>,
    /// `OfflineMemoryAllocation`: an offset for each tensor of all subgraphs in order.
    pub offline_offsets: Option<Vec<Option<u64>>>,
}

#[derive(Clone, Debug, Default)]
pub struct Subgraph {
    pub name: String,
    pub tensors: Vec<Tensor>,
    pub ops: Vec<Op>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Tensor {
    pub name: String,
    pub element: ElementType,
    pub shape: Vec<i32>,
    /// Where in the flatbuffer the first dimension lies; `None` when there is no shape vector.
    /// The runtime's `dims` points 4 bytes before it, at the length.
    pub shape_position: Option<usize>,
    /// Where in the flatbuffer a constant's contents lie.
    pub constant: Option<std::ops::Range<usize>>,
    pub is_variable: bool,
    pub quantization: Option<Quantization>,
}

/// The schema's `TensorType`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ElementType(pub u8);

#[derive(Clone, Debug, Default)]
pub struct Quantization {
    pub scales: Vec<f32>,
    pub zero_points: Vec<i64>,
    /// As the file has it, which may be out of range.
    pub dimension: i32,
}

#[derive(Clone, Debug, Default)]
pub struct Op {
    /// The schema's `BuiltinOperator`.
    pub code: i32,
    /// `CONV_2D`, or a custom op's own name.
    pub name: String,
    /// `None` is an omitted input.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    /// The subgraphs that IF (then, else), WHILE (cond, body) or CALL_ONCE runs.
    pub calls: Vec<usize>,
}

impl Model {
    pub fn tensor(&self, id: TensorId) -> Option<&Tensor> {
        self.subgraphs.get(id.subgraph)?.tensors.get(id.index)
    }

    pub fn op(&self, id: OpId) -> Option<&Op> {
        self.subgraphs.get(id.subgraph)?.ops.get(id.index)
    }

    pub fn tensors(&self) -> impl Iterator<Item = (TensorId, &Tensor)> {
        self.subgraphs
            .iter()
            .enumerate()
            .flat_map(|(subgraph, graph)| {
                let tensors = graph.tensors.iter().enumerate();
                tensors.map(move |(index, tensor)| (TensorId { subgraph, index }, tensor))
            })
    }

    pub fn ops(&self) -> impl Iterator<Item = (OpId, &Op)> {
        self.subgraphs
            .iter()
            .enumerate()
            .flat_map(|(subgraph, graph)| {
                graph
                    .ops
                    .iter()
                    .enumerate()
                    .map(move |(index, op)| (OpId { subgraph, index }, op))
            })
    }
}
