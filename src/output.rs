//! Where results go: standard output, files and the log.

use std::fs::File;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, bail};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Writes to standard output. A reader that has left, as `head` does, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).wrap_err("cannot write to standard output")
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// A file to be written: whole or not at all, and never over an input.
#[derive(Clone, Debug)]
pub struct OutputFile {
    path: PathBuf,
}

impl OutputFile {
    /// Call this before slow work, so that a bad path is refused before anything can be lost.
    pub fn new(path: &Path, inputs: &[PathBuf]) -> Result<Self> {
        let shown = path.display();
        let existing = path.canonicalize().ok();
        if let Some(existing) = &existing {
            if inputs
                .iter()
                .any(|input| input.canonicalize().is_ok_and(|input| input == *existing))
            {
                bail!(
                    "{shown} is also an input, and inputs are never overwritten; choose another name"
                );
            }
            if !existing.is_file() {
                bail!("{shown} is not a regular file; give the name of a file to write");
            }
        }
        let output = Self {
            path: existing.unwrap_or_else(|| path.to_owned()),
        };
        output.temporary()?;
        Ok(output)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, fill: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
        let temporary = self.temporary()?;
        let save = || -> Result<()> {
            let mut writer = BufWriter::new(temporary.as_file());
            fill(&mut writer)?;
            writer.flush()?;
            drop(writer);
            temporary.as_file().sync_all()?;
            temporary
                .persist(&self.path)
                .map_err(|failure| failure.error)?;
            Ok(())
        };
        save().wrap_err_with(|| {
            format!(
                "cannot write {}, which is unchanged; free some space or choose another folder",
                self.path.display()
            )
        })
    }

    pub fn write_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.write(|writer| Ok(writer.write_all(bytes)?))
    }

    /// Beside the final file, so that renaming is atomic, and with a new file's usual permissions.
    fn temporary(&self) -> Result<tempfile::NamedTempFile> {
        let folder = self
            .path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        tempfile::Builder::new()
            .prefix(".arenaprobe-")
            .make_in(folder.unwrap_or(Path::new(".")), |path| {
                File::create_new(path)
            })
            .wrap_err_with(|| {
                format!(
                    "cannot create {}; choose a folder that exists and can be written",
                    self.path.display()
                )
            })
    }
}

/// probe-rs logs every transfer at its debug level, so that needs a second `-v`.
pub fn log_to_stderr(verbose: u8) {
    let (ours, others) = match verbose {
        1 => (Level::DEBUG, Level::WARN),
        _ => (Level::TRACE, Level::DEBUG),
    };
    let levels = Targets::new()
        .with_target("arenaprobe", ours)
        .with_default(others);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    tracing_subscriber::registry()
        .with(lines)
        .with(levels)
        .init();
    tracing::debug!(
        "arenaprobe {} on {}",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::OS
    );
}
