//! The files on the command line, recognised by their content.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use arenaprobe_runtime::firmware::Elf;
use arenaprobe_runtime::memory::MemoryImage;
use arenaprobe_runtime::model::Model;
use arenaprobe_runtime::registers::Registers;
use bytes::Bytes;
use color_eyre::Result;

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub paths: Vec<PathBuf>,
    pub elf: Option<Arc<Elf>>,
    pub models: Vec<Arc<Model>>,
    /// All dumps together.
    pub memory: MemoryImage,
    /// From a core dump.
    pub registers: Option<Registers>,
    /// The bytes of an `.arena` file.
    pub recording: Option<Bytes>,
}

impl Inputs {
    pub fn load(arguments: &[OsString]) -> Result<Self> {
        Ok(Self {
            paths: arguments.iter().map(PathBuf::from).collect(),
            ..Self::default()
        })
    }
}
