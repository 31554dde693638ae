//! Inputs past our limits are refused, within a cap on memory and processor time.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use fixtures::model::{Graph, Model, Type};
use zip::write::SimpleFileOptions;

use crate::scenarios::one_relu;
use crate::support::{Arenaprobe, saved};

/// `report` with 400 MB of address space and 20 s of processor time.
fn capped_report(input: &Path) -> Arenaprobe {
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -v 400000; ulimit -t 20; exec \"$@\"", "sh"]);
    command
        .args([env!("CARGO_BIN_EXE_arenaprobe"), "report"])
        .arg(input);
    Arenaprobe(command)
}

/// Each subgraph calls the one that `callee` names, from both branches of an IF.
fn calling(subgraphs: i32, callee: impl Fn(i32) -> Option<i32>) -> Vec<u8> {
    let graphs = (0..subgraphs).map(|index| {
        let mut graph = Graph::new("calls");
        let input = graph.input("input", Type::Float32, &[1]);
        let condition = graph.less(input, input);
        let output = callee(index).map_or(input, |callee| {
            graph.if_else(condition, input, callee, callee)
        });
        graph.output(output);
        graph
    });
    Model::new(graphs.collect::<Vec<Graph>>()).bytes()
}

#[test]
fn subgraphs_that_recurse_nest_deeply_or_double_are_refused() {
    let chain = |length: i32| calling(length, |index| (index + 1 < length).then_some(index + 1));
    capped_report(saved(&chain(9)).path()).text();
    for (model, reason) in [
        (calling(2, |_| Some(1)), "subgraph 1 calls itself"),
        (
            calling(3, |index| Some(index % 2 + 1)),
            "subgraph 1 calls itself",
        ),
        (chain(100), "64 nested subgraph calls"),
        (chain(5000), "64 nested subgraph calls"),
        (chain(40), "once its calls are unrolled"),
        (chain(60), "4,000,000 ops and operands"),
    ] {
        capped_report(saved(&model).path()).refuses(reason);
    }
}

#[test]
fn huge_shapes_are_planned_or_reported_but_never_allocated() {
    let with_shape = |shape: &[i32]| saved(&one_relu("input", Type::Float32, shape));
    let head = |shape: &[i32]| {
        capped_report(with_shape(shape).path()).json()["interpreters"][0]["arena"]["head_bytes"]
            .take()
    };
    assert_eq!(head(&[1 << 30, 64]), 1_u64 << 39);
    assert_eq!(head(&[i32::MAX; 8]), 0);
    capped_report(with_shape(&[1; 65]).path()).refuses("limit");
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let file = saved(b"");
    file.as_file().set_len(2 << 30).unwrap();
    capped_report(file.path()).refuses("larger than 1 GiB");
}

#[test]
fn a_recording_that_unpacks_past_the_limit_is_refused_whatever_it_declares() {
    const UNPACKED_BYTES: usize = 40 << 20;
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file(
        "recording.json",
        SimpleFileOptions::default().compression_level(Some(1)),
    )
    .unwrap();
    zip.write_all(&vec![b' '; UNPACKED_BYTES]).unwrap();
    let honest = zip.finish().unwrap().into_inner();
    capped_report(saved(&honest).path()).refuses("limit");

    let declared = (UNPACKED_BYTES as u32).to_le_bytes();
    for lie in [100, u32::MAX - 1] {
        let mut bytes = honest.clone();
        for position in
            (0..honest.len() - 4).filter(|position| honest[*position..].starts_with(&declared))
        {
            bytes[position..position + 4].copy_from_slice(&lie.to_le_bytes());
        }
        capped_report(saved(&bytes).path()).refuses("cannot use");
    }
}
