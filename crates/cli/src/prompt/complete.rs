//! What Tab offers: commands, keywords, functions, tables, columns and paths, by what stands before the cursor.

use std::cell::RefCell;
use std::collections::HashMap;

use rddql::syntax::{Lexeme, function_names, keywords, lexemes, quoted_name};
use rddql::{Session, printable};
use rustyline::Context;
use rustyline::completion::{Completer, FilenameCompleter, Pair};

use super::Assistant;
use crate::commands::{self, Argument, COMMANDS};
use crate::output::Format;
use crate::script::is_command;

const BEFORE_TABLES: [&str; 7] = ["FROM", "JOIN", "DESCRIBE", "SUMMARIZE", "TABLE", "INTO", "COPY"];
/// Until a statement names a table, the columns of this many are offered. Each has to be opened.
const MOST_TABLES_OPENED: usize = 32;

/// The names of one session. They hold until the next statement runs.
pub struct Names {
    session: Session,
    columns: RefCell<HashMap<String, Vec<String>>>,
}

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let (start, mut found) = match is_command(line) {
            true => self.names.in_command(&line[..cursor]),
            false => self.names.in_sql(line, cursor),
        };
        found.retain(|pair| printable(&pair.replacement) == pair.replacement);
        found.sort_by(|a, b| a.replacement.cmp(&b.replacement));
        found.dedup_by(|a, b| a.replacement == b.replacement);
        Ok((start, found))
    }
}

impl Names {
    pub fn new(session: Session) -> Self {
        Self { session, columns: RefCell::default() }
    }

    fn in_command(&self, before: &str) -> (usize, Vec<Pair>) {
        let Some((name, typed)) = before.trim_start().split_once(' ') else {
            return (0, starting_with(before.trim_start(), COMMANDS.iter().map(|command| command.name.into())));
        };
        let choices = match commands::find(name).map(|command| &command.argument) {
            Some(Argument::Path(_)) => return (before.len() - typed.len(), paths(typed)),
            Some(Argument::Table(_)) => self.session.table_names(),
            Some(Argument::Format) => Format::names(),
            Some(Argument::Switch) => vec!["on".into(), "off".into()],
            _ => Vec::new(),
        };
        (before.len() - typed.len(), starting_with(typed, choices))
    }

    fn in_sql(&self, line: &str, cursor: usize) -> (usize, Vec<Pair>) {
        let mut before = lexemes(&line[..cursor]);
        let is_typed = |lexeme| matches!(lexeme, Lexeme::Keyword | Lexeme::Name | Lexeme::Unclosed);
        let start =
            before.pop_if(|(lexeme, range)| range.end == cursor && is_typed(*lexeme)).map_or(cursor, |it| it.1.start);
        let (typed, previous) = (&line[start..cursor], before.last().map_or("", |(_, range)| &line[range.clone()]));
        if let Some(path) = typed.strip_prefix('\'') {
            let mut found = paths(path);
            let files =
                found.iter_mut().filter(|it| !it.replacement.ends_with('/') && !line[cursor..].starts_with('\''));
            files.for_each(|file| file.replacement.push('\''));
            return (start + 1, found);
        }
        let quoted = |names: Vec<String>| Vec::from_iter(names.iter().map(|name| quoted_name(name)));
        let in_case = |word: &str| if typed.contains(char::is_lowercase) { word.to_lowercase() } else { word.into() };
        let (tables, keywords) = (|| quoted(self.session.table_names()), || keywords().map(in_case));
        let columns = || quoted(self.columns_in_sight(line, start));
        let functions = function_names().map(|name| format!("{name}(")).filter(|_| !typed.is_empty());
        let choices = match previous {
            "" | ";" => keywords().collect(),
            "." => columns(),
            _ if BEFORE_TABLES.iter().any(|word| word.eq_ignore_ascii_case(previous)) => tables(),
            _ if typed.is_empty() => columns(),
            // A value is followed by a keyword, and never by another value.
            _ if before.last().is_some_and(|(lexeme, _)| !matches!(lexeme, Lexeme::Keyword | Lexeme::Symbol)) => {
                keywords().collect()
            }
            _ => [columns(), tables(), keywords().chain(functions).collect()].concat(),
        };
        (start, starting_with(typed, choices))
    }

    /// The columns of the tables and files that `sql` names, or of the one whose name or alias stands before `at`.
    fn columns_in_sight(&self, sql: &str, at: usize) -> Vec<String> {
        let pieces = Vec::from_iter(lexemes(sql).into_iter().map(|(_, range)| &sql[range]));
        let words = Vec::from_iter(pieces.iter().filter(|word| !word.eq_ignore_ascii_case("AS")).chain([&""]));
        let (tables, bare) = (self.session.table_names(), |word: &str| word.trim_matches(['"', '\'']).to_owned());
        let is_table = |before: &str, word: &str| match word.starts_with('\'') {
            true => BEFORE_TABLES.iter().any(|keyword| keyword.eq_ignore_ascii_case(before)),
            false => tables.iter().any(|table| table.eq_ignore_ascii_case(&bare(word))),
        };
        let mut named = Vec::from_iter(words.windows(3).filter(|words| is_table(words[0], words[1])));
        let qualifier = sql[..at].strip_suffix('.').and_then(|rest| Some(&rest[lexemes(rest).pop()?.1]));
        let is_meant =
            |words: &&[&&str]| words[1..].iter().any(|it| qualifier.is_some_and(|q| q.eq_ignore_ascii_case(it)));
        if named.iter().any(is_meant) {
            named.retain(is_meant);
        }
        let sources = match named.is_empty() {
            true => tables.iter().take(MOST_TABLES_OPENED).cloned().collect(),
            false => Vec::from_iter(named.iter().map(|words| bare(words[1]))),
        };
        sources.into_iter().flat_map(|source| self.columns_of(source)).collect()
    }

    fn columns_of(&self, table: String) -> Vec<String> {
        let open = |table: &String| self.session.columns_of(table).into_iter().flatten().map(|it| it.0).collect();
        self.columns.borrow_mut().entry(table).or_insert_with_key(open).clone()
    }
}

fn starting_with(typed: &str, choices: impl IntoIterator<Item = String>) -> Vec<Pair> {
    let plain = |name: &str| name.trim_start_matches('"').to_lowercase();
    let matching = choices.into_iter().filter(|choice| plain(choice).starts_with(&plain(typed)));
    matching.map(|choice| Pair { display: choice.clone(), replacement: choice }).collect()
}

/// An opening quote has the library take spaces as they are, without escapes.
fn paths(typed: &str) -> Vec<Pair> {
    let quoted = format!("'{typed}");
    let mut found = FilenameCompleter::new().complete_path(&quoted, quoted.len()).unwrap_or_default().1;
    found.retain(|pair| {
        !pair.display.starts_with('.') || typed.rsplit('/').next().is_some_and(|it| it.starts_with('.'))
    });
    found
}
