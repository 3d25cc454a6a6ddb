//! How the shell fails: one sentence, the place, and at most one hint.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::process::ExitCode;

use rddql::{Error, Span};

use crate::output::printable;

/// The most characters of a line that are quoted on each side of the place.
const CONTEXT_CHARS: usize = 50;

/// The exit code after Ctrl-C.
pub const INTERRUPTED: i32 = 130;

pub enum Failure {
    /// With the quoted SQL that is to blame, if that is known.
    Statement(Error, Option<String>),
    Output(io::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Statement(error, None)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

impl Failure {
    /// Quotes the part of a script that the error points at.
    pub fn in_script(self, origin: &str, sql: &str) -> Self {
        match self {
            Self::Statement(error, _) => {
                let place = error.span().and_then(|span| quote(origin, sql, span));
                Self::Statement(error, place)
            }
            output => output,
        }
    }

    /// Prints the failure and gives the exit code. A reader that has gone away is no failure.
    pub fn report(self) -> ExitCode {
        let text = match self {
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
            Self::Output(error) => format!("error: cannot write the result: {error}\n"),
            Self::Statement(error, place) => {
                let mut text = format!("error: {}\n{}", printable(&error.to_string()), place.unwrap_or_default());
                error.hint().iter().for_each(|hint| _ = writeln!(text, "  hint: {}", printable(hint)));
                text
            }
        };
        // There is nowhere left to report a failure of this.
        _ = io::stderr().write_all(text.as_bytes());
        ExitCode::FAILURE
    }
}

fn quote(origin: &str, sql: &str, Span { start, end }: Span) -> Option<String> {
    let line = sql.lines().nth(start.line.checked_sub(1)?)?;
    let line: Vec<char> = line.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    let first = start.column.saturating_sub(1).min(line.len());
    let last = if end.line == start.line { end.column.saturating_sub(1) } else { line.len() };
    let width = last.min(line.len()).saturating_sub(first).clamp(1, CONTEXT_CHARS);
    let shown = first.saturating_sub(CONTEXT_CHARS)..line.len().min(first + width + CONTEXT_CHARS);
    let place = format!("  {}:{}:{} ", printable(origin), start.line, start.column);
    let (margin, indent) = (" ".repeat(place.chars().count()), " ".repeat(first - shown.start));
    Some(format!("{place}| {}\n{margin}| {indent}{}\n", String::from_iter(&line[shown]), "^".repeat(width)))
}
