//! Leaves espflash out of the build.
//!
//! probe-rs-espressif uses it only to make images for flashing, which arenaprobe never does. These are
//! the names that it needs to compile. Its loader first parses a `Chip`, and there is none, so the
//! loader stops before it touches the target.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("arenaprobe does not write flash")]
    NoFlashing,
    #[error("{0}")]
    AppDescriptorNotPresent(String),
}

pub mod target {
    use crate::Error;

    #[derive(Clone, Copy)]
    pub enum Chip {}

    impl std::str::FromStr for Chip {
        type Err = Error;

        fn from_str(_name: &str) -> Result<Self, Error> {
            Err(Error::NoFlashing)
        }
    }

    impl Chip {
        pub fn default_xtal_frequency(self) -> u32 {
            match self {}
        }
    }
}

pub mod flasher {
    use crate::target::Chip;

    #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    pub enum FlashMode {}

    pub type FlashFrequency = FlashMode;

    #[derive(Clone, Copy, Debug)]
    pub enum FlashSize {
        _256Kb,
        _512Kb,
        _1Mb,
        _2Mb,
        _4Mb,
        _8Mb,
        _16Mb,
        _32Mb,
        _64Mb,
        _128Mb,
        _256Mb,
    }

    #[derive(Default)]
    pub struct FlashSettings {
        pub size: Option<FlashSize>,
        pub freq: Option<FlashFrequency>,
        pub mode: Option<FlashMode>,
    }

    pub enum FlashData {}

    impl FlashData {
        pub fn new(_: FlashSettings, _: u16, _: Option<u32>, chip: Chip, _: u32) -> Self {
            match chip {}
        }
    }
}

pub mod image_format {
    pub struct Metadata;

    impl Metadata {
        pub fn from_bytes(_elf: Option<&[u8]>) -> Self {
            Self
        }

        pub fn chip_name(&self) -> Option<&str> {
            None
        }
    }

    pub mod idf {
        use std::path::Path;

        use crate::Error;
        use crate::flasher::FlashData;

        pub fn check_idf_bootloader(_elf: &[u8]) -> Result<(), Error> {
            Err(Error::NoFlashing)
        }

        pub struct Segment {
            pub addr: u32,
            pub data: Vec<u8>,
        }

        pub enum IdfBootloaderFormat {}

        impl IdfBootloaderFormat {
            pub fn new(
                _elf: &[u8],
                settings: &FlashData,
                _partition_table: Option<&Path>,
                _bootloader: Option<&Path>,
                _table_offset: Option<u32>,
                _partition: Option<&str>,
            ) -> Result<Self, Error> {
                match *settings {}
            }

            pub fn flash_segments(self) -> Vec<Segment> {
                match self {}
            }
        }
    }
}
