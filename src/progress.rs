//! A line on standard error that says what takes so long. Quick work, pipes and logs get none.

use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const QUIET_FOR: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(120);

/// The line goes when the last clone is dropped.
#[derive(Clone)]
pub struct Progress(Arc<Line>);

struct Line(ProgressBar);

impl Progress {
    pub fn start() -> Self {
        let style = ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}, Ctrl-C stops");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
        let line = Arc::new(Line(
            ProgressBar::hidden().with_style(style.tick_chars("|/-\\ ")),
        ));
        let later = Arc::downgrade(&line);
        std::thread::spawn(move || {
            std::thread::sleep(QUIET_FOR);
            if let Some(line) = later
                .upgrade()
                .filter(|_| !tracing::enabled!(tracing::Level::DEBUG))
            {
                line.0.set_draw_target(ProgressDrawTarget::stderr());
                line.0.enable_steady_tick(TICK);
            }
        });
        Self(line)
    }

    pub fn say(&self, what: &str) {
        self.0.0.set_message(what.to_owned());
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
