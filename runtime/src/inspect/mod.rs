//! From memory to a snapshot: find the interpreters, decode them, and check them against the plan.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::firmware::Firmware;
use crate::ids::{Address, Span};
use crate::model::Model;
use crate::plan::ScratchRequest;
use crate::registers::Registers;
use crate::snapshot::{Certainty, FoundBy};

/// What is known besides the memory itself.
#[derive(Clone, Debug, Default)]
pub struct Clues {
    pub firmware: Option<Arc<Firmware>>,
    /// Models that the user gave, for when the target's own cannot be read.
    pub models: Vec<Arc<Model>>,
    /// The RAM that may be searched.
    pub searchable: Vec<Span>,
    /// When there are any, these are read and nothing is searched.
    pub interpreters: Vec<(Address, FoundBy)>,
    pub registers: Option<Registers>,
    /// By interpreter: requests read before the application overwrote them, or replayed.
    pub scratch: BTreeMap<Address, (Vec<ScratchRequest>, Certainty)>,
}
