//! The binary in a real pseudo-terminal, with an emulator to read its screen.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::Instant;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::support::{PATIENCE, signal};

pub struct Pty {
    master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
    keys: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    emulator: vt100::Parser,
    modes_before: String,
    folder: tempfile::TempDir,
}

impl Pty {
    /// At 80x24, in a folder of its own.
    pub fn start(
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        variables: &[(&str, &str)],
    ) -> Self {
        Self::of(env!("CARGO_BIN_EXE_arenaprobe"), arguments, variables)
    }

    pub fn of(
        program: impl AsRef<OsStr>,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        variables: &[(&str, &str)],
    ) -> Self {
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(arguments);
        command.cwd(folder.path());
        command.env_clear();
        variables
            .iter()
            .for_each(|(name, value)| command.env(name, value));
        let modes_before = format!("{:?}", pair.master.get_termios());
        let child = pair.slave.spawn_command(command).unwrap();
        let (sender, output) = channel();
        let mut reader = pair.master.try_clone_reader().unwrap();
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut chunk) {
                let _ = sender.send(chunk[..length].to_vec());
            }
        });
        Self {
            keys: pair.master.take_writer().unwrap(),
            master: pair.master,
            child,
            output,
            emulator: vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0),
            modes_before,
            folder,
        }
    }

    pub fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    /// Types `keys`, and waits until the screen has all of `phrases`.
    #[track_caller]
    pub fn expect(&mut self, keys: &str, phrases: &[&str]) -> String {
        self.keys.write_all(keys.as_bytes()).unwrap();
        let deadline = Instant::now() + PATIENCE;
        loop {
            let shown = Vec::from_iter(self.screen().rows(0, u16::MAX)).join("\n");
            if phrases.iter().all(|phrase| shown.contains(phrase)) {
                return shown;
            }
            match self
                .output
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            {
                Ok(bytes) => self.emulator.process(&bytes),
                Err(why) => panic!("{why}: no {phrases:?} in\n{shown}"),
            }
        }
    }

    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.emulator
            .screen_mut()
            .set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.master
            .resize(PtySize {
                rows,
                cols,
                ..PtySize::default()
            })
            .unwrap();
    }

    pub fn signal(&self, name: &str) {
        signal(self.child.process_id().unwrap(), name);
    }

    /// Types `keys`, waits for the end, checks that the terminal is as it was, and gives the exit status.
    #[track_caller]
    pub fn end(&mut self, keys: &str) -> u32 {
        let (status, shown) = (self.end_anyhow(keys), self.screen().contents());
        assert!(!shown.contains("panicked"), "{shown}");
        status
    }

    /// The same, where a panic is expected.
    #[track_caller]
    pub fn end_anyhow(&mut self, keys: &str) -> u32 {
        self.keys.write_all(keys.as_bytes()).unwrap();
        while let Ok(bytes) = self.output.recv_timeout(PATIENCE) {
            self.emulator.process(&bytes);
        }
        let screen = self.screen();
        assert!(
            !screen.alternate_screen() && !screen.hide_cursor(),
            "{}",
            screen.contents()
        );

        assert_eq!(
            format!("{:?}", self.master.get_termios()),
            self.modes_before
        );
        let status = self.child.wait().unwrap();
        assert_eq!(status.signal(), None);
        status.exit_code()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = self.child.kill();
        }
    }
}
