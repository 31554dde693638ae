//! A file on its way to the disk, while the screen goes on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use arenaprobe_runtime::text::printable;
use arenaprobe_widgets::theme;
use color_eyre::{Report, Result};
use ratatui::text::{Line, Span};

use super::App;
use crate::output::OutputFile;
use crate::progress;

pub struct Contents {
    /// As in "12 ops".
    pub what: String,
    /// Compressing is the slow part, and the one that can be cancelled.
    pub pack: Box<dyn FnOnce() -> Result<Vec<u8>> + Send>,
}

/// Dropping it waits for the file, so that no way of quitting loses it.
pub struct Saving {
    name: String,
    /// Set by whichever comes first: the user who cancels, or the thread that begins to write.
    settled: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Saving {
    pub fn line(&self) -> Line<'static> {
        Line::from(vec![
            Span::styled(format!("○ Writing {}…", self.name), theme::WARNING),
            Span::styled("  Esc cancels", theme::DIM),
        ])
    }
}

impl Drop for Saving {
    fn drop(&mut self) {
        if let Some(thread) = self.thread.take() {
            progress::say(&format!("writing {}", self.name));
            // A panic there has been reported by the hook.
            let _ = thread.join();
        }
    }
}

impl App {
    pub(super) fn save(&mut self, name: &str, file: OutputFile, contents: Contents) {
        let settled = Arc::new(AtomicBool::new(false));
        self.saving = Some(Saving {
            name: name.to_owned(),
            settled: settled.clone(),
            thread: None,
        });
        let success = format!("Wrote {} to {name}.", contents.what);
        let work = move || {
            let bytes = (contents.pack)();
            let is_wanted = !settled.swap(true, Ordering::Relaxed);
            is_wanted.then(|| file.write_bytes(&bytes?))
        };
        let thread = self.in_background(work, |app, outcome| {
            let Some(outcome) = outcome else { return };
            app.forget_saving();
            match outcome {
                Ok(()) => app.tell(success),
                Err(error) => app.fail_to_save(&error),
            }
        });
        if let Some(saving) = &mut self.saving {
            saving.thread = thread;
        }
    }

    pub(super) fn cancel_saving(&mut self) {
        let is_in_time = |saving: &Saving| !saving.settled.swap(true, Ordering::Relaxed);
        if self.saving.as_ref().is_some_and(is_in_time) {
            self.forget_saving();
            self.tell("Nothing was written.");
        }
    }

    /// A `q` that has waited for the file is taken back, as the history would go with the screen.
    pub(super) fn fail_to_save(&mut self, error: &Report) {
        self.done = false;
        self.complain(printable(format!("{error:#}").as_bytes()));
    }

    fn forget_saving(&mut self) {
        if let Some(mut saving) = self.saving.take() {
            saving.thread = None;
        }
    }
}
