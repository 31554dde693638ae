//! Saving from the screen: recordings, and tensors for NumPy.

use std::path::Path;

use arenaprobe_runtime::text::{counted, printable};
use color_eyre::Result;
use color_eyre::eyre::{OptionExt, ensure};

use super::App;
use super::prompt::Prompt;
use crate::output::OutputFile;
use crate::{numpy, recording};

/// Writes the file, and says what it holds.
type Writer = fn(&App, &OutputFile) -> Result<String>;

pub fn save_recording(app: &mut App) {
    ask(app, "Save a recording as", "run", "arena", |app, file| {
        recording::save(&app.opened, file)?;
        let steps = app
            .opened
            .history
            .as_ref()
            .map(|(_, history)| history.steps.len());
        Ok(steps.map_or("the snapshot".to_owned(), |steps| counted(steps, "op")))
    });
}

pub fn export_selection(app: &mut App) {
    let selected = app.scene().and_then(|scene| scene.selected_buffer());
    match (
        selected.map(|buffer| numpy::key(buffer.id)),
        app.selected_contents(),
    ) {
        (Some(name), Ok(_)) => ask(app, "Export to", &name, "npy", |app, file| {
            let buffer = app.scene().and_then(|scene| scene.selected_buffer());
            let id = buffer.ok_or_eyre("nothing is selected")?.id;
            let arrays = [(id, app.selected_contents()?.array)];
            numpy::save(file, &arrays, app.panels.values.is_dequantised())?;
            Ok(id.to_string())
        }),
        _ => app.complain("There are no values here to export."),
    }
}

pub fn export_all(app: &mut App) {
    ask(app, "Export all to", "tensors", "npz", |app, file| {
        let arrays = app
            .values()
            .map(|values| values.all_results(app.cursor.invocation));
        let arrays = arrays.unwrap_or_default();
        ensure!(!arrays.is_empty(), "no tensor has values yet");
        numpy::save(file, &arrays, app.panels.values.is_dequantised())?;
        Ok(counted(arrays.len(), "tensor"))
    });
}

/// Suggests a name that is not taken, and replaces a file only after a second question.
fn ask(app: &mut App, label: &str, stem: &str, extension: &str, writer: Writer) {
    let numbered = (2..1000).map(|number| format!("{stem}-{number}.{extension}"));
    let mut names = std::iter::once(format!("{stem}.{extension}")).chain(numbered);
    let free = names.find(|name| !Path::new(name).exists());
    app.prompt = Some(Prompt::new(
        label,
        free.unwrap_or_default(),
        move |app, name| {
            if !Path::new(name).exists() {
                return write(app, name, writer);
            }
            let (question, name) = (format!("{name} exists. Replace it? y/n"), name.to_owned());
            app.prompt = Some(Prompt::new(
                question,
                "n",
                move |app, answer| match answer {
                    "y" | "Y" | "yes" => write(app, &name, writer),
                    _ => app.tell("Nothing was written."),
                },
            ));
        },
    ));
}

fn write(app: &mut App, name: &str, writer: Writer) {
    let file = OutputFile::new(Path::new(name), &app.opened.paths);
    match file.and_then(|file| writer(app, &file)) {
        Ok(what) => app.tell(format!("Wrote {what} to {name}.")),
        Err(error) => app.complain(printable(format!("{error:#}").as_bytes())),
    }
}
