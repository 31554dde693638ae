//! Exported values against those that the firmware printed in a run of its own, read by NumPy.

use std::collections::BTreeMap;
use std::path::Path;

use fixtures::Scenario;
use fixtures::model::{Type, demo, samples};
use serde_json::{Value, json};

use crate::attached::{Attached, Route};
use crate::recorded::{printed, record, traced};
use crate::routes::dumped;
use crate::scenarios::{after_invoke, named};
use crate::screen::{MONO, after, assert_shows, open};
use crate::support::{arenaprobe, numpy};

/// The bytes of each array, as NumPy reads them.
fn arrays(npz: &Path) -> BTreeMap<String, Vec<u8>> {
    let script =
        "print(json.dumps({name: list(array.tobytes()) for name, array in np.load(path).items()}))";
    serde_json::from_str(&numpy(script, npz)).unwrap()
}

fn described(npy: &Path) -> Value {
    let script =
        "a = np.load(path); print(json.dumps([str(a.dtype), a.shape, a.flatten().tolist()]))";
    serde_json::from_str(&numpy(script, npy)).unwrap()
}

#[track_caller]
fn assert_holds(exported: &BTreeMap<String, Vec<u8>>, printed: &BTreeMap<String, Vec<u8>>) {
    assert!(!printed.is_empty());
    for (name, bytes) in printed {
        assert!(
            exported.get(name) == Some(bytes),
            "{name} differs or is missing"
        );
    }
}

#[test]
fn every_op_of_person_detect_over_a_probe() {
    let scenario = named("person-detect");
    let target = Attached::halted(Route::Probe, &scenario);
    let npz = target.directory.path().join("all.npz");
    target
        .command("export")
        .args(["--reset", "-o"])
        .arg(&npz)
        .text();
    let expected = printed(&traced(&scenario, 1));
    assert_eq!(expected.len(), 31);
    assert_holds(&arrays(&npz), &expected);
}

#[test]
fn every_op_of_branches_loops_and_floats_from_a_recording() {
    let floats = samples::branching_graph(Type::Float32).into_model().bytes();
    for model in [
        floats,
        samples::conditional(),
        samples::counting_loop(),
        samples::offline_planned(),
    ] {
        let (scenario, folder) = (Scenario::new(model), tempfile::tempdir().unwrap());
        let npz = folder.path().join("all.npz");
        arenaprobe!(
            "export",
            record(&scenario, 1, &folder, "run.arena"),
            "-o",
            npz
        )
        .text();
        assert_holds(&arrays(&npz), &printed(&traced(&scenario, 1)));
    }
}

#[test]
fn the_demo_is_a_run_of_the_demo_model() {
    let folder = tempfile::tempdir().unwrap();
    let (recording, npz) = (
        folder.path().join("demo.arena"),
        folder.path().join("all.npz"),
    );
    std::fs::write(&recording, arenaprobe::commands::demo::RECORDING).unwrap();
    arenaprobe!("export", recording, "-o", npz).text();
    let exported = arrays(&npz);
    assert_holds(&exported, &printed(&traced(&named("demo"), 1)));
    assert_eq!(exported["T0"], demo::image());

    let npy = folder.path().join("image.npy");
    arenaprobe!(
        "export",
        recording,
        "--tensor",
        "image",
        "--dequantize",
        "-o",
        npy
    )
    .text();
    let real = |byte: &u8| ((f64::from(*byte as i8) + 128.0) * f64::from(1.0_f32 / 255.0)) as f32;
    let image = described(&npy);
    assert_eq!(
        (&image[0], &image[1]),
        (&json!("float32"), &json!([1, 32, 32, 1]))
    );
    let values: Vec<f32> = serde_json::from_value(image[2].clone()).unwrap();
    assert_eq!(values, Vec::from_iter(demo::image().iter().map(real)));
}

#[test]
fn variables_are_followed_across_invocations() {
    for (name, search) in [
        ("resource-variables", "/resource\n"),
        ("keyword", "/variable\n"),
    ] {
        let (scenario, folder) = (named(name), tempfile::tempdir().unwrap());
        let recording = record(&scenario, 3, &folder, "run.arena");
        let npz = folder.path().join("third.npz");
        arenaprobe!("export", recording, "--invocation", "3", "-o", npz).text();
        let ops = traced(&scenario, 3);
        let last = ops.iter().rfind(|op| !op.outputs.is_empty()).unwrap();
        assert_holds(&arrays(&npz), &printed(std::slice::from_ref(last)));
        arenaprobe!("export", recording, "--invocation", "4", "-o", npz).refuses("from 1 to 3");

        let mut app = open(MONO, [&recording]);
        let first = after(&mut app, &format!("f{search}4"));
        let third = after(&mut app, "]]");
        assert_shows(&third, &["Invoke 3/3", "mean"]);
        let picture = |frame: &str| Vec::from_iter(frame.lines().skip(7).map(str::to_owned));
        assert_ne!(picture(&first), picture(&third));
    }
}

#[test]
fn a_dump_gives_only_what_is_intact() {
    let run = after_invoke(&named("demo").trace(1));
    let npz = run.directory().join("all.npz");
    let export = || arenaprobe!("export", run.elf, "-o", npz).args(dumped(&run));
    assert!(export().text().contains("only if an Invoke() had finished"));
    let (exported, all) = (arrays(&npz), printed(&run.truth.interpreter().ops));
    assert!(exported.len() > 2 && exported.len() < all.len());
    assert_holds(&all, &exported);
    export()
        .args(["--tensor", "image"])
        .refuses("T7 takes its bytes");
}

#[test]
fn bad_requests_are_refused_and_write_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name| folder.path().join(name);
    std::fs::write(file("model.tflite"), demo::model()).unwrap();
    let export = |name| arenaprobe!("export", file("model.tflite"), "-o", file(name));
    export("a.npy").refuses("holds one tensor");
    export("a.csv").refuses("neither .npy nor .npz");
    export("a.npy")
        .args(["--tensor", "T999"])
        .refuses("no tensor T999");
    export("a.npy")
        .args(["--tensor", "image"])
        .refuses("only for its constants");
    export("model.tflite").refuses("also an input");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);

    export("a.npy")
        .args(["--tensor", "T1", "--dequantize"])
        .text();
    let sobel = numpy(
        "print(np.round(np.load(path)[0, :, :, 0] * 4).astype(int).tolist())",
        &file("a.npy"),
    );
    assert_eq!(sobel.trim(), "[[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]");
}
