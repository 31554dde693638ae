//! Work that would hold up a frame runs on another thread, and reports back.

use super::App;

impl App {
    /// Hands the result of `work` to `done`. With no event loop to report to, that happens at once.
    pub(super) fn in_background<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
        done: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        let Some(mailbox) = self.mailbox.clone() else {
            return done(self, work());
        };
        std::thread::spawn(move || {
            let result = work();
            mailbox.post(move |app| done(app, result));
        });
    }
}
