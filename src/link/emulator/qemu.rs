//! Starting a QEMU with a core, flat RAM and nothing else.
//!
//! The firmware is not trusted. The machine has no device, so no disk and no network, and
//! semihosting stays off, so the guest has no way to reach the host.

use std::cell::Cell;
use std::io::{ErrorKind, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arenaprobe_runtime::base::text::printable;

use super::cpu::Qemu;
use super::image::{Image, RAM};
use super::places::MEGABYTE;
use super::{Emulator, Obstacle, Result};
use crate::link::gdb::GdbTarget;

const REPLY_LIMIT: Duration = Duration::from_secs(20);

/// QEMUs for several runs of one image. From the second on, each starts during the run before it.
pub struct Processes {
    image: Arc<Image>,
    next: Cell<Option<Process>>,
    taken: Cell<usize>,
}

impl Processes {
    /// Does not wait for the first.
    pub fn launch(image: &Arc<Image>) -> Result<Self> {
        Ok(Self {
            image: image.clone(),
            next: Cell::new(Some(Process::launch(image)?)),
            taken: Cell::new(0),
        })
    }

    pub fn next_emulator(&self) -> Result<Emulator> {
        let process = self
            .next
            .take()
            .map_or_else(|| Process::launch(&self.image), Ok)?;
        if self.taken.replace(self.taken.get() + 1) > 0 {
            self.next.set(Process::launch(&self.image).ok());
        }
        Emulator::in_process(process)
    }
}

/// A QEMU that is starting or running. Dropping it ends it.
pub struct Process {
    child: Child,
    listener: TcpListener,
    pub(super) image: Arc<Image>,
}

impl Process {
    pub fn launch(image: &Arc<Image>) -> Result<Self> {
        let listen = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            listener.set_nonblocking(true)?;
            let port = listener.local_addr()?.port();
            std::io::Result::Ok((listener, port))
        };
        let (listener, port) = listen()
            .map_err(|error| Obstacle(format!("no local port can be opened for QEMU ({error})")))?;
        let qemu = image.cpu.qemu();
        let mut command = Command::new(qemu.program);
        command.args(["-M", "none", "-cpu", qemu.model, "-m"]);
        command.arg(format!("{}M", RAM.bytes / MEGABYTE));
        command.args(["-nodefaults", "-no-user-config", "-display", "none", "-S"]);
        // QEMU empties its cache of translated code at each stop, which is quicker when it is small.
        command.args(["-accel", "tcg,tb-size=8", "-gdb", "chardev:gdb", "-chardev"]);
        command.arg(format!(
            "socket,id=gdb,host=127.0.0.1,port={port},nodelay=on"
        ));
        command.args(qemu.options);
        for start in &image.starts {
            command.arg("-device");
            command.arg(format!("loader,file={start},addr={start},force-raw=on"));
        }
        command
            .current_dir(image.folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let program = qemu.program;
        let child = command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => Obstacle(format!(
                "{program} is not on the PATH; install QEMU{}",
                how_to_install(&qemu).map_or(String::new(), |command| format!(" with `{command}`"))
            )),
            _ => Obstacle(format!("{program} does not start ({error})")),
        })?;
        Ok(Self {
            child,
            listener,
            image: image.clone(),
        })
    }

    pub(super) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(super) fn connect(&mut self) -> Result<GdbTarget> {
        let deadline = Instant::now() + REPLY_LIMIT;
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            if let Ok((stream, _)) = self.listener.accept()
                && stream.set_nonblocking(false).is_ok()
            {
                let architecture = self.image.firmware.architecture;
                return GdbTarget::over(stream, Some(architecture), REPLY_LIMIT)
                    .map(GdbTarget::without_acknowledgements)
                    .map_err(|_| self.complaint());
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Err(self.complaint())
    }

    /// Ends QEMU, and tells why it failed in its own words.
    fn complaint(&mut self) -> Obstacle {
        let mut said = Vec::new();
        // Either fails only when it has already ended.
        let _ = self.child.kill();
        let pipe = self.child.stderr.take();
        let _ = pipe.map(|pipe| pipe.take(4096).read_to_end(&mut said));
        let first = said.split(|byte| *byte == b'\n').next().unwrap_or_default();
        Obstacle(format!("QEMU does not start ({})", printable(first)))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The command for this system's package manager.
fn how_to_install(qemu: &Qemu) -> Option<String> {
    let [debian, fedora] = qemu.packages;
    let managers = [
        ("apt", format!("sudo apt install {debian}")),
        ("dnf", format!("sudo dnf install {fedora}")),
        ("pacman", "sudo pacman -S qemu-emulators-full".to_owned()),
        (
            "zypper",
            "sudo zypper install qemu-arm qemu-extra".to_owned(),
        ),
    ];
    match std::env::consts::OS {
        "macos" => Some("brew install qemu".to_owned()),
        "windows" => Some("winget install SoftwareFreedomConservancy.QEMU".to_owned()),
        _ => managers
            .into_iter()
            .find(|(manager, _)| std::path::Path::new("/usr/bin").join(manager).exists())
            .map(|(_, command)| command),
    }
}
