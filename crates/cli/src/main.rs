//! The `rddql` shell.

mod args;
mod output;
mod report;
mod shell;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    shell::run(args::Args::from_command_line()).map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
