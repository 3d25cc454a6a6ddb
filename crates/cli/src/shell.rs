//! Runs scripts statement by statement, and prints their results.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use rddql::rdd::Cancellation;
use rddql::{Error, Query, Session};

use crate::args::{Args, Script};
use crate::report::{Failure, INTERRUPTED};

/// The query that Ctrl-C cancels at the prompt.
static RUNNING: Mutex<Option<Cancellation>> = Mutex::new(None);

pub fn run(args: Args) -> Result<(), Failure> {
    let mut builder = Session::builder().threads(args.threads.map_or(0, |threads| threads.get().into()));
    if let Some(limit) = args.memory_limit {
        builder = builder.memory_limit(limit.0.try_into().unwrap_or(usize::MAX));
    }
    let session = args.temp_dir.iter().fold(builder, |builder, folder| builder.temp_dir(folder)).build()?;
    args.tpch.iter().try_for_each(|&scale| session.register_tpch(scale))?;
    args.data.iter().try_for_each(|path| session.attach(path))?;
    let shell = Shell { session, args: &args };
    if args.scripts.is_empty() && io::stdin().is_terminal() {
        return shell.converse();
    }
    if args.scripts.is_empty() {
        return shell.run_script("stdin", &io::read_to_string(io::stdin()).map_err(unreadable("stdin"))?);
    }
    args.scripts.iter().try_for_each(|script| match script {
        Script::Text(sql) => shell.run_script("command", sql),
        Script::File(path) => {
            shell.run_script(&path.display().to_string(), &std::fs::read_to_string(path).map_err(unreadable(path))?)
        }
    })
}

fn unreadable(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { path: path.as_ref().into(), source }
}

struct Shell<'a> {
    session: Session,
    args: &'a Args,
}

impl Shell<'_> {
    /// Stops at the first error. `origin` names the script in its report.
    fn run_script(&self, origin: &str, sql: &str) -> Result<(), Failure> {
        let sql = sql.strip_prefix('\u{feff}').unwrap_or(sql);
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        let mut start = Instant::now();
        for query in self.session.script(sql) {
            let printed = query.map_err(Failure::from).and_then(|query| self.print(&query, &mut out));
            printed.and(out.flush().map_err(Failure::from)).map_err(|failure| failure.in_script(origin, sql))?;
            if self.args.timer {
                writeln!(io::stderr(), "Time: {:.4} s", start.elapsed().as_secs_f64())?;
            }
            start = Instant::now();
        }
        Ok(())
    }

    fn print(&self, query: &Query, out: &mut impl Write) -> Result<(), Failure> {
        let set_running = |query| _ = RUNNING.lock().map(|mut running| *running = query);
        set_running(Some(query.cancellation()));
        let printed = self.args.format.print(query, out);
        set_running(None);
        printed
    }

    /// Runs what is typed whenever a line ends with `;`, and goes on after an error.
    fn converse(&self) -> Result<(), Failure> {
        let interrupt = || match RUNNING.lock().ok().and_then(|mut running| running.take()) {
            Some(query) => query.cancel(),
            None => std::process::exit(INTERRUPTED),
        };
        ctrlc::set_handler(interrupt).map_err(Error::internal)?;
        let mut sql = String::new();
        loop {
            write!(io::stderr(), "{}", if sql.trim().is_empty() { "rddql> " } else { "     > " })?;
            if io::stdin().read_line(&mut sql).map_err(unreadable("stdin"))? == 0 {
                return self.run_script("input", &sql);
            }
            if sql.trim_end().ends_with(';') {
                _ = self.run_script("input", &std::mem::take(&mut sql)).map_err(Failure::report);
            }
        }
    }
}
