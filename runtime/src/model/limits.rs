//! Bounds on what a model may ask of us, all far above any that fits a microcontroller.

use super::{ModelError, Subgraph};

pub const MAX_TABLES: usize = 2_000_000;
/// Everything but the weights, counting a shared vector once for each of its users.
pub const MAX_DECODED_BYTES: usize = 128 << 20;
pub const MAX_RANK: usize = 64;
/// A larger tensor counts as having no size.
pub const MAX_TENSOR_BYTES: u64 = 1 << 40;
pub const MAX_CALL_DEPTH: usize = 64;
/// Ops and their operands, counting a subgraph once for each call of it.
pub const MAX_UNROLLED_STEPS: usize = 4_000_000;
/// For a model read from a target, where a damaged length would mean minutes of reading.
pub const MAX_TARGET_MODEL_BYTES: usize = 64 << 20;

/// Refuses control flow that would never finish unrolling.
pub(super) fn check_calls(subgraphs: &[Subgraph]) -> Result<(), ModelError> {
    let mut calls = Calls {
        subgraphs,
        costs: vec![None; subgraphs.len()],
        stack: Vec::new(),
    };
    (0..subgraphs.len()).try_for_each(|subgraph| calls.cost(subgraph).map(drop))
}

#[derive(Clone, Copy)]
struct Cost {
    steps: usize,
    depth: usize,
}

struct Calls<'a> {
    subgraphs: &'a [Subgraph],
    costs: Vec<Option<Cost>>,
    stack: Vec<usize>,
}

impl Calls<'_> {
    fn cost(&mut self, subgraph: usize) -> Result<Cost, ModelError> {
        let too_deep = || ModelError::beyond_limit("nested subgraph calls", MAX_CALL_DEPTH);
        if let Some(cost) = self.costs[subgraph] {
            return Ok(cost);
        }
        if self.stack.contains(&subgraph) {
            return Err(ModelError::Recursive { subgraph });
        }
        if self.stack.len() > MAX_CALL_DEPTH {
            return Err(too_deep());
        }
        self.stack.push(subgraph);
        let graph = &self.subgraphs[subgraph];
        let mut cost = Cost {
            steps: 1 + graph.inputs.len() + graph.outputs.len(),
            depth: 0,
        };
        for op in &graph.ops {
            cost.steps += 1 + op.inputs.len() + op.outputs.len();
            for &called in &op.calls {
                let inner = self.cost(called)?;
                cost.steps += inner.steps;
                cost.depth = cost.depth.max(inner.depth + 1);
            }
            if cost.steps > MAX_UNROLLED_STEPS {
                let what = "ops and operands once its calls are unrolled";
                return Err(ModelError::beyond_limit(what, MAX_UNROLLED_STEPS));
            }
        }
        if cost.depth > MAX_CALL_DEPTH {
            return Err(too_deep());
        }
        self.stack.pop();
        self.costs[subgraph] = Some(cost);
        Ok(cost)
    }
}
