//! Drives the real binary, through pipes and through a pseudo-terminal.

mod errors;
mod explain;
mod formats;
mod scripts;
#[cfg(target_os = "linux")]
mod streams;
#[cfg(unix)]
mod terminal;

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// Counts for hours, in one stage that yields no row.
const ENDLESS: &str = "SELECT max(hash(range)) FROM range(10000000000000)";

fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rddql"));
    command.args(args).env("RDDQL_HISTORY", "").env("TERM", "xterm").env_remove("NO_COLOR");
    command
}

fn piped(args: &[&str]) -> Command {
    let mut command = command(args);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The exit code, standard output and standard error.
fn rddql_in(folder: &Path, args: &[&str], input: &str) -> (i32, String, String) {
    let mut child = piped(args).current_dir(folder).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn rddql(args: &[&str], input: &str) -> (i32, String, String) {
    rddql_in(Path::new("."), args, input)
}

fn printed(format: &str, sql: &str) -> String {
    let (code, out, errors) = rddql(&["--tpch", "0.001", "--format", format, "-c", sql], "");
    assert_eq!((code, errors.as_str()), (0, ""));
    out
}
