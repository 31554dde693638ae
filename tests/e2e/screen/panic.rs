//! A bug must not cost the user the terminal. The product has no way to panic on request, so this
//! executable runs its event loop on a screen that has.

use arenaprobe::tui::{Screen, Terminal};
use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::style::Style;

use super::pty::Pty;

const CHILD: &str = "RUN_THE_BUGGY_SCREEN";

struct Buggy;

impl Screen for Buggy {
    fn draw(&mut self, buf: &mut Buffer) {
        buf.set_string(0, 0, "ready", Style::new());
    }

    fn press(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char('t') => drop(std::thread::spawn(|| panic!("a bug"))),
            _ => panic!("a bug"),
        }
    }

    fn is_done(&self) -> bool {
        false
    }
}

#[test]
fn a_panic_on_any_thread_restores_the_terminal_and_fails() {
    if std::env::var_os(CHILD).is_some() {
        let ended = Terminal::new("").unwrap().run(&mut Buggy);
        std::process::exit(if ended.is_err() { 2 } else { 0 });
    }
    let this = std::thread::current().name().unwrap().to_owned();
    for (key, status) in [("m", 101), ("t", 2)] {
        let program = std::env::current_exe().unwrap();
        let mut pty = Pty::of(program, ["--exact", "--nocapture", &this], &[(CHILD, "1")]);
        pty.expect("", &["ready"]);
        assert!(pty.screen().alternate_screen());
        assert_eq!(pty.end_anyhow(key), status);
        assert!(pty.screen().contents().contains("a bug"));
    }
}
