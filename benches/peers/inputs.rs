//! Inputs of a chosen size.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use color_eyre::Result;
use color_eyre::eyre::ensure;
use fixtures::Run;
use fixtures::model::{Graph, Type};

pub const MEGABYTE: u64 = 1_000_000;

/// `elf` with its compile units repeated until it has at least `bytes`.
pub fn grown_elf(elf: &Path, bytes: u64, folder: &Path) -> Result<PathBuf> {
    let [units, repeated, grown] =
        ["units", "repeated", "elf"].map(|extension| folder.join(format!("{bytes}.{extension}")));
    let objcopy = |option: &str, section: &Path| -> Result<()> {
        let mut command = Command::new("arm-none-eabi-objcopy");
        command
            .arg(option)
            .arg(format!(".debug_info={}", section.display()))
            .arg(elf)
            .arg(&grown);
        ensure!(command.status()?.success(), "{command:?} failed");
        Ok(())
    };
    objcopy("--dump-section", &units)?;
    let copies = 1 + bytes
        .saturating_sub(elf.metadata()?.len())
        .div_ceil(units.metadata()?.len());
    let mut file = File::create(&repeated)?;
    for _ in 0..copies {
        std::io::copy(&mut File::open(&units)?, &mut file)?;
    }
    objcopy("--update-section", &repeated)?;
    Ok(grown)
}

/// The run's RAM followed by noise, as `FILE@ADDRESS`.
pub fn grown_dump(run: &Run, bytes: u64, folder: &Path) -> Result<String> {
    let path = folder.join(format!("{bytes}.bin"));
    let mut written = std::fs::copy(&run.ram.path, &path)?;
    let mut file = File::options().append(true).open(&path)?;
    let mut random = fastrand::Rng::with_seed(bytes);
    let mut noise = [0; 1 << 16];
    while written < bytes {
        random.fill(&mut noise);
        file.write_all(&noise)?;
        written += noise.len() as u64;
    }
    Ok(format!("{}@{:#x}", path.display(), run.ram.address))
}

/// A model of about `tensors` activations, with skip connections of up to `reach` ops.
pub fn long_model(tensors: usize, reach: usize, folder: &Path) -> Result<PathBuf> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut graph = Graph::new("main");
    let mut made = vec![graph.input("input", Type::Float32, &[1, 64])];
    while made.len() < tensors {
        let earlier = made[random.usize(made.len().saturating_sub(reach)..made.len())];
        made.push(graph.add(made[made.len() - 1], earlier));
    }
    graph.output(made[made.len() - 1]);
    let path = folder.join(format!("{tensors}.tflite"));
    std::fs::write(&path, graph.into_model().bytes())?;
    Ok(path)
}
