//! Cuts a script into SQL and dot commands as its lines arrive.

use std::io::BufRead;

use rddql::syntax::{Lexeme, lexemes};

use crate::failure::{Failure, at_path};

/// Some whole statements, or one dot command, and where they stand in their script.
pub struct Piece<'a> {
    pub origin: &'a str,
    pub first_line: usize,
    pub text: &'a str,
}

/// Whether no statement is left open at the end of `sql`.
pub fn is_complete(sql: &str) -> bool {
    let last = lexemes(sql).into_iter().rfind(|(lexeme, _)| *lexeme != Lexeme::Comment);
    last.is_none_or(|(lexeme, range)| lexeme == Lexeme::Symbol && &sql[range] == ";")
}

/// Whether a line is a dot command, if no statement is open before it.
pub fn is_command(line: &str) -> bool {
    line.trim_start().starts_with('.')
}

/// Calls `run` with each piece as soon as it is whole, so that a program at the other end of a pipe gets its answer.
pub fn for_each_piece(
    origin: &str,
    input: impl BufRead,
    mut run: impl FnMut(&Piece) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (mut sql, mut first_line, mut lines) = (String::new(), 1, input);
    // After a `;` inside a quote, the statement is not looked at again until it has doubled.
    let mut next_look = 0;
    for number in 1.. {
        let mut line = String::new();
        if lines.read_line(&mut line).map_err(at_path(origin))? == 0 {
            break;
        }
        let line = line.strip_prefix('\u{feff}').filter(|_| number == 1).unwrap_or(&line);
        if is_command(line) && is_complete(&sql) {
            run(&Piece { origin, first_line, text: &sql })?;
            run(&Piece { origin, first_line: number, text: line })?;
        } else {
            sql += line;
            if !line.trim_end().ends_with(';') || sql.len() < next_look {
                continue;
            }
            if !is_complete(&sql) {
                next_look = if sql.len() > 1 << 16 { 2 * sql.len() } else { 0 };
                continue;
            }
            run(&Piece { origin, first_line, text: &sql })?;
        }
        (sql, first_line, next_look) = (String::new(), number + 1, 0);
    }
    run(&Piece { origin, first_line, text: &sql })
}
