//! Runs scripts statement by statement, and prints their results.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::time::Instant;

use rddql::rdd::JobGroup;
use rddql::syntax::{ParsedStatement, parse};
use rddql::{Error, Parameters, Session};

use crate::args::Args;
use crate::failure::{Failure, at_path};
use crate::output::Output;
use crate::progress::Progress;
use crate::script::{Piece, for_each_piece, is_command};
use crate::warnings::Warnings;
use crate::{commands, interrupt};

/// Scripts that `.read` each other this deeply do so without end.
const MOST_NESTED_SCRIPTS: usize = 32;

pub struct Shell {
    pub session: Session,
    pub output: Output,
    pub timer: bool,
    parameters: HashMap<String, String>,
    open_scripts: usize,
    warnings: Warnings,
}

impl Shell {
    pub fn new(session: Session, args: &Args) -> Self {
        let (output, parameters) = (Output::new(args.format, args.output.clone()), args.parameters.clone());
        Self {
            session,
            output,
            timer: args.timer,
            parameters: parameters.into_iter().collect(),
            open_scripts: 0,
            warnings: Warnings::default(),
        }
    }

    pub fn run_file(&mut self, path: &Path) -> Result<(), Failure> {
        if self.open_scripts == MOST_NESTED_SCRIPTS {
            return Err(Error::invalid(format_args!("scripts are nested more than {MOST_NESTED_SCRIPTS} deep")).into());
        }
        let file = BufReader::new(File::open(path).map_err(at_path(path))?);
        self.open_scripts += 1;
        let outcome = self.run_script(&path.display().to_string(), file);
        self.open_scripts -= 1;
        outcome
    }

    /// Stops at the first error. `origin` names the script in its report.
    pub fn run_script(&mut self, origin: &str, input: impl BufRead) -> Result<(), Failure> {
        for_each_piece(origin, input, |piece| match is_command(piece.text) {
            true => commands::run(self, piece),
            false => interrupt::cancellable(|group| self.run_statements(piece, group)),
        })
    }

    fn run_statements(&mut self, piece: &Piece, group: &JobGroup) -> Result<(), Failure> {
        let mut start = Instant::now();
        for (earlier, statement) in parse(piece.text).enumerate() {
            let statement = statement.map_err(|error| Failure::from(error).within(piece, None))?;
            // An error that a row causes has no place of its own, and needs one only among other statements.
            let place = statement.span().filter(|span| earlier > 0 || piece.first_line + span.start.line > 2);
            group.run(|| self.run_statement(&statement, group)).map_err(|failure| failure.within(piece, place))?;
            if self.timer {
                writeln!(io::stderr(), "Time: {:.4} s", start.elapsed().as_secs_f64())?;
            }
            start = Instant::now();
        }
        Ok(())
    }

    fn run_statement(&mut self, statement: &ParsedStatement, group: &JobGroup) -> Result<(), Failure> {
        JobGroup::check_current().map_err(|_| Error::Cancelled)?;
        let progress = Progress::start(group);
        let used = self.parameters.iter().filter(|(name, _)| statement.parameters().contains(name));
        let query = self.session.execute(statement, &Parameters::named(used.map(|(name, it)| (name, it.as_str()))))?;
        let printed = self.output.print(&query, progress);
        self.warnings.give(&self.session.take_warnings())?;
        printed
    }
}
