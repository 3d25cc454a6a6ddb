//! Colours what is being typed.

use std::borrow::Cow;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use rddql::syntax::{Lexeme, lexemes};
use rustyline::highlight::{CmdKind, Highlighter};

use super::Assistant;
use crate::script::is_command;

impl Highlighter for Assistant {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        if is_command(line) {
            return line.into();
        }
        let (mut coloured, mut done) = (String::new(), 0);
        for (lexeme, range) in lexemes(line) {
            let style = match lexeme {
                Lexeme::Keyword => AnsiColor::Green.on_default().bold(),
                Lexeme::Number => AnsiColor::Magenta.on_default(),
                Lexeme::Text | Lexeme::Unclosed => AnsiColor::Yellow.on_default(),
                Lexeme::Comment => Style::new().dimmed(),
                Lexeme::Name | Lexeme::Symbol => continue,
            };
            _ = write!(coloured, "{}{style}{}{style:#}", &line[done..range.start], &line[range.clone()]);
            done = range.end;
        }
        (coloured + &line[done..]).into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        format!("{0}{hint}{0:#}", Style::new().dimmed()).into()
    }

    /// Any edit may change the colour of what came before it.
    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}
