//! Ctrl-C and SIGTERM as a request to stop, so that the target and the terminal are put back first.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

type Listener = Box<dyn Fn() + Send>;

static REQUESTED: AtomicBool = AtomicBool::new(false);
static LISTENERS: Mutex<Vec<Listener>> = Mutex::new(Vec::new());

/// From now on the signals no longer end the process: the caller must look at [`requested`].
pub fn catch() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let installed = ctrlc::set_handler(|| {
            REQUESTED.store(true, Ordering::Relaxed);
            let listeners = LISTENERS.lock().unwrap_or_else(PoisonError::into_inner);
            listeners.iter().for_each(|listener| listener());
        });
        if let Err(error) = installed {
            tracing::warn!("cannot catch Ctrl-C: {error}");
        }
    });
}

/// Like [`catch`], for a loop that sleeps until it is told.
pub fn listen(listener: impl Fn() + Send + 'static) {
    let mut listeners = LISTENERS.lock().unwrap_or_else(PoisonError::into_inner);
    listeners.push(Box::new(listener));
    catch();
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}
