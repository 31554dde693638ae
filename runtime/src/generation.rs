//! The generations of TFLM, and what sets each apart.

use serde::{Deserialize, Serialize};

/// Oldest first, each named for the change that began it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Generation {
    /// A whole `TfLiteTensor` for each tensor, in `context_.tensors`.
    FullTensors,
    /// A table of `TfLiteEvalTensor`s.
    EvalTensors,
    /// `MicroGraph`, with tables and a plan for each subgraph.
    Graph,
    /// One plan across all subgraphs.
    SharedPlan,
    /// `TFLMRegistration` in place of `TfLiteRegistration`.
    MicroRegistration,
    /// `MicroInterpreterGraph` and `MicroInterpreterContext`.
    InterpreterGraph,
    /// The graph keeps the index of the current op.
    #[default]
    OperatorIndex,
}

impl Generation {
    /// Before this, each subgraph had a plan of its own, and empty tensors were planned too.
    pub fn plans_across_subgraphs(self) -> bool {
        self >= Self::SharedPlan
    }

    /// The first planner took no offline plan, put the earlier of two equal buffers first, listed
    /// scratch buffers last request first, and left out tensors that nothing writes.
    pub fn has_first_planner(self) -> bool {
        self == Self::FullTensors
    }

    pub fn period(self) -> &'static str {
        match self {
            Self::FullTensors => "up to mid-2020",
            Self::EvalTensors => "mid-2020 to 2021-05",
            Self::Graph => "2021-05 to 2022-03",
            Self::SharedPlan => "2022-03 to 2023-05",
            Self::MicroRegistration => "2023-05 to 2023-09",
            Self::InterpreterGraph => "2023-09 to 2024-06",
            Self::OperatorIndex => "2024-06 or later",
        }
    }
}
