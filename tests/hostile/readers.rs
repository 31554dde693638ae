//! Each reader of untrusted bytes, and everything downstream of it. None may panic or hang. The
//! seeded tests beside this file and the fuzz targets in `fuzz/` both call these.
//!
//! Each tells whether the bytes were accepted.

use std::io::{BufRead, BufReader, Cursor, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use arenaprobe::inputs::Content;
use arenaprobe::report::{Whole, findings_json, findings_text, svg};
use arenaprobe::source::Opened;
use arenaprobe::target::gdb::GdbTarget;
use arenaprobe::target::{Register, Target};
use arenaprobe::tui::{App, Screen};
use arenaprobe_runtime::diagnosis::log::Log;
use arenaprobe_runtime::diagnosis::{Case, diagnose};
use arenaprobe_runtime::ids::{Address, Span};
use arenaprobe_runtime::inspect::{Clues, inspect};
use arenaprobe_runtime::kernels::KernelSet;
use arenaprobe_runtime::layout::candidates;
use arenaprobe_runtime::memory::{CachedMemory, Memory, MemoryImage};
use arenaprobe_runtime::model::Model;
use arenaprobe_runtime::snapshot::Interpreter;
use bytes::Bytes;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;

/// Separates the parts of an input that stands for several files.
pub const SEPARATOR: &[u8] = b"\n--next--\n";
pub const RAM: Address = Address(0x2000_0000);
/// A recording's entries, in the order of an input's parts.
pub const ENTRIES: [&str; 6] = [
    "recording.json",
    "memory.bin",
    "models/0.tflite",
    "history.json",
    "history.bin",
    "firmware.json",
];

fn parts(mut bytes: &[u8]) -> Vec<Bytes> {
    let mut parts = Vec::new();
    while let Some(end) = bytes
        .windows(SEPARATOR.len())
        .position(|window| window == SEPARATOR)
    {
        parts.push(Bytes::copy_from_slice(&bytes[..end]));
        bytes = &bytes[end + SEPARATOR.len()..];
    }
    parts.push(Bytes::copy_from_slice(bytes));
    parts
}

/// Every report, and one view at one position. Both vary with the input, as drawing all is slow.
fn show(opened: Opened) {
    const VIEWS: usize = 6;
    let report = Whole::new(&opened, Some(1), Some(1));
    serde_json::to_vec(&report.json()).expect("a report is JSON");
    let shown = report.text() + &svg::picture(&opened);
    assert!(!shown.contains('\x1b'), "an escape sequence got through");
    explain(&opened, None);
    let mut app = App::new(Default::default(), opened);
    let tabs = std::iter::repeat_n(KeyCode::Tab, shown.len() % VIEWS);
    tabs.chain(std::iter::repeat_n(
        KeyCode::Char('n'),
        shown.len() / VIEWS % 4,
    ))
    .for_each(|key| app.press(key));
    app.draw(&mut Buffer::empty(Rect::new(0, 0, 60, 16)));
}

fn explain(opened: &Opened, log: Option<&Log>) {
    let diagnosis = diagnose(&Case {
        log,
        ..opened.case()
    });
    findings_json::of(&diagnosis, opened, 10);
    let shown = findings_text::of(&diagnosis, opened, findings_text::Order::FindingsFirst);
    assert!(!shown.contains('\x1b'), "an escape sequence got through");
}

/// One file of any kind: a model, a C array, an ELF with DWARF, or a dump with addresses.
pub fn file(bytes: &[u8]) -> bool {
    match Content::of(Bytes::copy_from_slice(bytes)) {
        Ok(Content::Models(models)) => {
            let mut opened = Opened::default();
            let kernels = KernelSet::default().candidates();
            let kernels = kernels[bytes.len() % kernels.len()];
            opened.snapshot.interpreters.extend(
                models
                    .into_iter()
                    .map(|model| Interpreter::of_model(Arc::new(model), kernels)),
            );
            show(opened);
        }
        Ok(Content::Elf(elf)) => {
            let _ = candidates(&elf.firmware.layouts);
            elf.firmware
                .symbols
                .iter()
                .for_each(|symbol| drop(symbol.name()));
            elf.source_line(elf.firmware.entry);
            Model::find_all(&elf.initial_memory());
            explain(
                &Opened {
                    elf: Some(Arc::new(elf)),
                    ..Opened::default()
                },
                None,
            );
        }
        Ok(Content::Memory(memory, _)) => drop(memory.spans()),
        Ok(Content::Raw(_) | Content::Recording(_)) | Err(_) => return false,
    }
    true
}

/// An image of RAM, and after a separator the model.
pub fn arena(bytes: &[u8]) -> bool {
    let parts = parts(bytes);
    let models = parts[1..]
        .iter()
        .filter_map(|model| Model::parse(model.clone()).ok());
    let clues = Clues {
        models: models.map(Arc::new).collect(),
        ..Clues::default()
    };
    let memory = MemoryImage::of(RAM, parts[0].clone());
    let snapshot = inspect(&mut CachedMemory::offline(memory.clone()), &clues);
    snapshot
        .map(|snapshot| {
            show(Opened {
                snapshot,
                clues,
                memory,
                ..Opened::default()
            })
        })
        .is_ok()
}

pub fn log(bytes: &[u8]) -> bool {
    let log = Log::parse(bytes);
    explain(&Opened::default(), Some(&log));
    !log.is_silent()
}

/// A recording's entries with separators. They are zipped here, or checksums would stop every change.
pub fn recording(bytes: &[u8]) -> bool {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, contents) in ENTRIES.into_iter().zip(parts(bytes)) {
        zip.start_file(name, stored)
            .and_then(|()| Ok(zip.write_all(&contents)?))
            .expect("memory takes all writes");
    }
    let zipped = zip.finish().expect("memory takes all writes").into_inner();
    arenaprobe::recording::open(zipped.into(), &[])
        .map(show)
        .is_ok()
}

/// A GDB server's replies, one a line, from a stand-in on the loopback interface.
pub fn gdb(bytes: &[u8]) -> bool {
    const PATIENCE: Duration = Duration::from_secs(2);
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let client = listener
        .local_addr()
        .and_then(TcpStream::connect)
        .expect("a connection to ourselves");
    let (server, _) = listener.accept().expect("a connection to ourselves");
    std::thread::scope(|scope| {
        scope.spawn(|| answer(server, bytes));
        let Ok(mut target) = GdbTarget::over(client, None, PATIENCE) else {
            return false;
        };
        let has_read = target.read_span(Span::new(RAM, 4)).is_ok();
        let _ = (
            target.registers(),
            target.register(Register::Pc),
            target.set_breakpoint(RAM),
        );
        let _ = (
            target.resume(),
            target.wait(Duration::ZERO),
            target.halt(),
            target.step(),
            target.reset(),
        );
        let _ = target.detach(true);
        has_read
    })
}

/// Sends all replies once the first request has come, and then hangs up, so that nothing waits.
fn answer(mut stream: TcpStream, replies: &[u8]) -> std::io::Result<()> {
    BufReader::new(&stream).skip_until(b'#')?;
    let mut framed = Vec::new();
    for reply in replies.split(|byte| *byte == b'\n') {
        let checksum = reply.iter().fold(0_u8, |sum, byte| sum.wrapping_add(*byte));
        framed.extend([b"+$", reply, format!("#{checksum:02x}").as_bytes()].concat());
    }
    stream.write_all(&framed)?;
    stream.shutdown(std::net::Shutdown::Write)?;
    stream.read_to_end(&mut Vec::new()).map(drop)
}
