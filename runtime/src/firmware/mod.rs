//! What an ELF says about the firmware.

mod dwarf;
mod elf;
mod symbols;

pub use elf::{Elf, ElfError};
pub use symbols::{Symbol, SymbolKind, Symbols};

use serde::{Deserialize, Serialize};

use crate::ids::{Address, Span};
use crate::kernels::Cpu;
use crate::layout::Layouts;
use crate::registers::Architecture;

/// The facts that decoding and diagnosis need. A recording keeps them in place of the ELF.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Firmware {
    pub architecture: Architecture,
    /// From an Arm ELF's build attributes.
    pub cpu: Option<Cpu>,
    pub entry: Address,
    pub sections: Vec<Section>,
    pub symbols: Symbols,
    /// Those of TFLM's structs that the DWARF describes; empty without DWARF.
    pub layouts: Layouts,
}

/// A section that takes up target memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Section {
    pub name: String,
    /// Where it lies while the firmware runs.
    pub span: Span,
    /// Where its contents are stored; `None` for zeroed or reserved memory.
    pub load_address: Option<Address>,
    pub writable: bool,
    pub executable: bool,
}

impl Firmware {
    pub fn section_at(&self, address: Address) -> Option<&Section> {
        self.sections
            .iter()
            .find(|section| section.span.contains(address))
    }
}
