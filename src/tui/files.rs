//! Saving from the screen.

use super::App;

pub fn save_recording(app: &mut App) {
    app.complain("Recordings cannot be written yet.");
}
