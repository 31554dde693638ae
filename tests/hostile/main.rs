//! Valid inputs, damaged at random with a fixed seed, through every reader.

mod readers;
mod seeds;

use std::path::Path;

/// Numbers at which counts, sizes and pointers go wrong.
const EDGES: [u32; 8] = [
    0,
    1,
    0xff,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_fff0,
    u32::MAX,
    0x2000_0000,
];

fn damaged(seed: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    // Most of a RAM image is zeros that nothing reads.
    let busy: Vec<usize> = (0..seed.len() - 4)
        .filter(|position| seed[*position] != 0)
        .collect();
    for _ in 0..random.usize(1..4) {
        let position = busy[random.usize(..busy.len())];
        let word = position & !3;
        match random.u8(..5) {
            0 => bytes[word..word + 4]
                .copy_from_slice(&EDGES[random.usize(..EDGES.len())].to_le_bytes()),
            1 => bytes.copy_within(word..word + 4, busy[random.usize(..busy.len())] & !3),
            2 => bytes[position] = random.alphanumeric() as u8,
            _ => bytes[position] ^= 1 << random.u8(..8),
        }
    }
    if random.u8(..10) == 0 {
        bytes.truncate(random.usize(..bytes.len()));
    }
    bytes
}

/// For `fuzz/run`, the seeds are saved in the folder `FUZZ_SEEDS`, and `FUZZ_SCALE` multiplies `rounds`.
fn survives(name: &str, reader: fn(&[u8]) -> bool, seeds: &[Vec<u8>], rounds: usize) {
    for (index, seed) in seeds.iter().enumerate() {
        assert!(
            reader(seed),
            "seed {index} must be valid, or damaging it tests little"
        );
        if let Some(folder) =
            std::env::var_os("FUZZ_SEEDS").map(|folder| Path::new(&folder).join(name))
        {
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join(format!("seed-{index}")), seed).unwrap();
        }
    }
    let scale = std::env::var("FUZZ_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let accepted = seeds
        .iter()
        .cycle()
        .take(rounds * scale)
        .filter(|seed| reader(&damaged(seed, &mut random)))
        .count();
    assert!(accepted > 0, "no damaged input got past the first check");
}

#[test]
fn models() {
    survives("model", readers::file, &seeds::model(), 600);
}

#[test]
fn elfs() {
    survives("elf", readers::file, &seeds::elf(), 300);
}

#[test]
fn dumps() {
    survives("dump", readers::file, &seeds::dump(), 3000);
}

#[test]
fn arenas() {
    survives("arena", readers::arena, &seeds::arena(), 400);
}

#[test]
fn logs() {
    survives("log", readers::log, &seeds::log(), 500);
}

#[test]
fn recordings() {
    survives("recording", readers::recording, &seeds::recording(), 160);
}

#[test]
fn gdb_replies() {
    survives("gdb", readers::gdb, &seeds::gdb(), 300);
}
