//! A terminal debugger for the tensor arena of TensorFlow Lite Micro.

use std::process::ExitCode;

fn main() -> ExitCode {
    arenaprobe::run()
}
