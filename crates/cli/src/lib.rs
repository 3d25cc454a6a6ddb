//! The shell. It is a library so that `python -m rddql` can be the same program.

mod args;
mod commands;
mod failure;
mod interrupt;
mod output;
mod progress;
mod prompt;
mod resident;
mod script;
mod shell;
mod warnings;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use args::{Args, Script};
use clap::CommandFactory;
use failure::Failure;
use rddql::rdd::Cluster;
use rddql::{Error, Session};
use shell::Shell;

/// Connects to the Spark cluster that has this master.
pub type ConnectToSpark<'a> = &'a dyn Fn(&str) -> rddql::Result<Arc<dyn Cluster>>;

/// Runs the shell with this command line, whose first word is the program's name, and gives its exit code.
pub fn run(command_line: impl IntoIterator<Item = OsString>, spark: Option<ConnectToSpark>) -> u8 {
    let args = Args::from_command_line(command_line).map_err(Failure::Usage);
    args.and_then(|args| start(args, spark)).map_or_else(Failure::report, |()| 0)
}

fn start(args: Args, spark: Option<ConnectToSpark>) -> Result<(), Failure> {
    if let Some(shell) = args.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Args::command(), "rddql", &mut script);
        return Ok(io::stdout().write_all(&script)?);
    }
    let is_interactive = args.scripts.is_empty() && io::stdin().is_terminal();
    interrupt::listen(is_interactive)?;
    let mut shell = Shell::new(open_session(&args, spark)?, &args);
    if is_interactive {
        return prompt::converse(&mut shell);
    }
    if args.scripts.is_empty() {
        return shell.run_script("stdin", io::stdin().lock());
    }
    args.scripts.iter().try_for_each(|script| match script {
        Script::Text(sql) => shell.run_script("command", sql.as_bytes()),
        Script::File(path) => shell.run_file(path),
    })
}

fn open_session(args: &Args, spark: Option<ConnectToSpark>) -> rddql::Result<Session> {
    let mut builder = Session::builder().threads(args.threads.map_or(0, |threads| threads.get().into()));
    if let Some(limit) = args.memory_limit {
        builder = builder.memory_limit(limit.0.try_into().unwrap_or(usize::MAX));
        resident::keep_near(limit.0);
    }
    if let Some(master) = &args.spark {
        let hint = "pip install \".[spark]\" in rddql's sources, then run python -m rddql".to_string();
        let connect = spark.ok_or_else(|| Error::invalid("--spark needs the Python package").with_hint(hint))?;
        builder = builder.cluster(connect(master)?);
    }
    let session = args.temp_dir.iter().fold(builder, |builder, folder| builder.temp_dir(folder)).build()?;
    args.tpch.iter().try_for_each(|&scale| session.register_tpch(scale))?;
    args.data.iter().try_for_each(|path| session.attach(path))?;
    Ok(session)
}
