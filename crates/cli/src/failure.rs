//! The ways that the shell stops early, and their exit codes.

use std::io::{self, Write};
use std::path::Path;

use anstyle::{AnsiColor, Style};
use rddql::{Error, Report, Span};

use crate::script::Piece;

/// The exit code after Ctrl-C.
pub const INTERRUPTED: u8 = 130;

const ALARM: Style = AnsiColor::Red.on_default().bold();

pub enum Failure {
    /// Of SQL, data or a file, before it is known where in a script.
    Engine(Error),
    Placed(Box<Report>),
    Stdout(io::Error),
    /// A bad command line, or one that asks for help.
    Usage(clap::Error),
    /// `.quit`, which ends the scripts that it is nested in.
    Quit,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Engine(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Stdout(error)
    }
}

/// Blames a failed read or write on this path.
pub fn at_path(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { path: path.as_ref().into(), source }
}

impl Failure {
    /// Quotes the part of a script that the error points at, or else `statement`.
    pub fn within(self, piece: &Piece, statement: Option<Span>) -> Self {
        match self {
            Self::Engine(error) if !matches!(error, Error::Cancelled) => {
                let report = Report::new(&error).or_at(statement);
                Self::Placed(report.quoting(piece.origin, piece.text, piece.first_line).into())
            }
            other => other,
        }
    }

    /// Prints the failure and gives the exit code. A reader that has gone away is no failure.
    pub fn report(self) -> u8 {
        let (text, code) = match self {
            Self::Quit => return 0,
            Self::Stdout(error) if error.kind() == io::ErrorKind::BrokenPipe => return 0,
            Self::Usage(error) => {
                _ = error.print();
                return if error.use_stderr() { 2 } else { 0 };
            }
            Self::Stdout(error) => (format!("cannot write the result: {error}"), 1),
            Self::Engine(error @ Error::Cancelled) => (error.to_string(), INTERRUPTED),
            Self::Engine(error) => (Report::new(&error).to_string(), 1),
            Self::Placed(report) => (report.to_string(), 1),
        };
        // There is nowhere left to report a failure of this.
        _ = writeln!(anstream::stderr(), "{ALARM}error:{ALARM:#} {text}");
        code
    }
}
