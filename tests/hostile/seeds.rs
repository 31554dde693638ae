//! Small, valid inputs for each reader.

use std::io::{Cursor, Read};
use std::process::Command;

use fixtures::model::samples;
use fixtures::{Scenario, Setup, Stop, Variant};

use crate::readers::{ENTRIES, RAM, SEPARATOR};

pub fn model() -> Vec<Vec<u8>> {
    let mut seeds = vec![
        samples::branches(),
        samples::offline_planned(),
        samples::counting_loop(),
        samples::stateful(),
        samples::accumulator(),
        samples::upsampler(),
    ];
    let bytes: String = samples::five_tensors()
        .iter()
        .map(|byte| format!("{byte:#04x},"))
        .collect();
    seeds.push(format!("/* model */ const unsigned char model[] = {{{bytes}}};").into_bytes());
    seeds
}

/// Firmware is megabytes, so this is a few structs under TFLM's names, with each kind of DWARF.
pub fn elf() -> Vec<Vec<u8>> {
    const SOURCE: &str = "
        typedef struct { void* data; int* dims; unsigned bytes; } TfLiteTensor;
        namespace tflite {
        struct MicroGraph { virtual void Run() {} };
        struct MicroInterpreterGraph : MicroGraph { void *context_, *model_, *allocator_; };
        struct MicroInterpreter { const void* model_; MicroInterpreterGraph graph_; TfLiteTensor* t; };
        }
        tflite::MicroInterpreter interpreter;
        extern \"C\" int _start() { return interpreter.t->bytes; }";
    let folder = tempfile::tempdir().unwrap();
    let [source, elf] = ["micro_interpreter.cc", "seed.elf"].map(|name| folder.path().join(name));
    std::fs::write(&source, SOURCE).unwrap();
    let build = |debug: &str| {
        let mut compiler = Command::new("arm-none-eabi-g++");
        compiler.args([
            "-mcpu=cortex-m4",
            "-nostdlib",
            "-fno-rtti",
            "-fno-exceptions",
            "-Wl,-n",
            "-g",
            debug,
        ]);
        assert!(
            compiler
                .arg(&source)
                .arg("-o")
                .arg(&elf)
                .status()
                .expect("run .ci/setup")
                .success()
        );
        std::fs::read(&elf).unwrap()
    };
    ["-gdwarf-2", "-gdwarf-5", "-gz=zlib"].map(build).into()
}

pub fn dump() -> Vec<Vec<u8>> {
    let words =
        |words: &[u32]| -> Vec<u8> { words.iter().flat_map(|word| word.to_le_bytes()).collect() };
    let header = words(&[
        0x464c_457f,
        0x0001_0101,
        0,
        0,
        4 | 40 << 16,
        1,
        0,
        52,
        0,
        0,
        52 | 32 << 16,
        2,
        0,
    ]);
    let segments = words(&[
        4,
        116,
        0,
        0,
        168,
        0,
        0,
        4,
        1,
        284,
        RAM.0 as u32,
        0,
        16,
        16,
        6,
        4,
    ]);
    let core = [
        header,
        segments,
        words(&[5, 148, 1]),
        b"CORE\0\0\0\0".to_vec(),
        vec![1; 164],
    ]
    .concat();
    let probe_rs = probe_rs::CoreDump {
        registers: [(probe_rs::RegisterId(15), 0x100_u32.into())].into(),
        data: vec![(RAM.0..RAM.0 + 8, vec![7; 8])],
        instruction_set: probe_rs::InstructionSet::Thumb2,
        supports_native_64bit_access: false,
        core_type: probe_rs::CoreType::Armv7em,
        fpu_support: false,
        floating_point_register_count: None,
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    probe_rs.store(file.path()).unwrap();
    vec![
        core,
        std::fs::read(file.path()).unwrap(),
        b":020000042000DA\n:0400000001020304F2\n:020000021000EC\n:00000001FF\n".to_vec(),
        b"(gdb) x/2xw\n0x20000000 <a::b<c>+4>:\t0x44434241\t0x48474645\n\x1b[34m0x20000008\x1b[m:\t0x01\n".to_vec(),
        b"[1.5] 0x20000000: 44434241 48474645\r\n20000008 = 41 42 43   ABC\r\n".to_vec(),
    ]
}

/// RAM up to the arena's end, and the model.
pub fn arena() -> Vec<Vec<u8>> {
    let small = |model: Vec<u8>, bytes: u32| Scenario::new(model).arena_bytes(bytes);
    let scenarios = [
        small(samples::branches(), 8192),
        small(samples::branches(), 2048),
        small(samples::counting_loop(), 4096).setup(Setup::SplitArenas),
        small(samples::stateful(), 4096).setup(Setup::Recording),
        small(samples::five_tensors(), 4096).variant(Variant::Tflm2020),
    ];
    let seeds = scenarios.iter().map(|scenario| {
        let run = scenario.run(Stop::AfterAllocate).unwrap();
        let truth = run.truth.interpreter();
        let ram = std::fs::read(&run.ram.path).unwrap();
        [
            &ram[..(truth.arena_address + truth.arena_bytes - run.ram.address) as usize],
            scenario.model(),
        ]
        .join(SEPARATOR)
    });
    seeds.collect()
}

pub fn log() -> Vec<Vec<u8>> {
    let printed = [600, 2048, 6000].map(|bytes| {
        let run = Scenario::new(samples::branches())
            .arena_bytes(bytes)
            .run(Stop::AfterAllocate)
            .unwrap();
        std::fs::read(&run.log).unwrap()
    });
    let summary = b"Arena size: 40960 bytes\nRequired: 51200 bytes\n[RecordingMicroAllocator] Arena allocation tail 6916 bytes\n";
    printed.into_iter().chain([summary.to_vec()]).collect()
}

pub fn recording() -> Vec<Vec<u8>> {
    let mut zip =
        zip::ZipArchive::new(Cursor::new(include_bytes!("../../src/commands/demo.arena"))).unwrap();
    let entries = ENTRIES.into_iter().map_while(|name| {
        let mut contents = Vec::new();
        zip.by_name(name).ok()?.read_to_end(&mut contents).unwrap();
        Some(contents)
    });
    vec![entries.collect::<Vec<_>>().join(SEPARATOR)]
}

pub fn gdb() -> Vec<Vec<u8>> {
    let names = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr pc xpsr".split(' ');
    let registers: String = names
        .map(|name| format!("<reg name=\"{name}\" bitsize=\"32\"/>"))
        .collect();
    let description = format!(
        "l<target><architecture>arm</architecture><feature name=\"org.gnu.gdb.arm.m-profile\">{registers}</feature></target>"
    );
    let values = "01000020".repeat(17);
    let replies = [
        "PacketSize=1000;qXfer:features:read+",
        "ENABLE=1",
        "O6869",
        "OK",
        &description,
        "T05thread:01;",
        "78563412",
        &values,
        "OK",
        "T05watch:20000000;",
        &values,
        "S05",
        "OK",
        "E01",
        "OK",
    ];
    vec![replies.join("\n").into_bytes()]
}
