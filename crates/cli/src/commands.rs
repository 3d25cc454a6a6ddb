//! The dot commands.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::ValueEnum;
use rddql::syntax::{closest, quoted_name};
use rddql::{Error, Position, Span, printable};

use crate::failure::Failure;
use crate::interrupt;
use crate::output::Format;
use crate::script::Piece;
use crate::shell::Shell;

pub struct Command {
    pub name: &'static str,
    pub argument: Argument,
    help: &'static str,
    run: fn(&mut Shell, &str) -> Result<(), Failure>,
}

/// What follows a command, with how the help spells it.
pub enum Argument {
    None,
    Table(&'static str),
    Path(&'static str),
    Format,
    Switch,
    Count,
}

const fn command(
    name: &'static str,
    argument: Argument,
    run: fn(&mut Shell, &str) -> Result<(), Failure>,
    help: &'static str,
) -> Command {
    Command { name, argument, help, run }
}

pub const COMMANDS: &[Command] = &[
    command(".help", Argument::None, help, "Show this list"),
    command(".tables", Argument::None, tables, "List the tables and views"),
    command(".schema", Argument::Table("[TABLE]"), schema, "Show the columns of one table, or of all"),
    command(".mode", Argument::Format, mode, "Print as table, csv, json, jsonl, markdown or line"),
    command(".maxrows", Argument::Count, max_rows, "Show at most N rows of a table on a terminal"),
    command(".timer", Argument::Switch, timer, "Print each statement's time"),
    command(".read", Argument::Path("FILE"), read, "Run a script"),
    command(".output", Argument::Path("[FILE]"), output, "Write results to a file, or to the screen again"),
    command(".quit", Argument::None, |_, _| Err(Failure::Quit), "Leave; so do .exit and Ctrl-D"),
];

const KEYS: &str = "End SQL with a semicolon. Tab completes, Ctrl-R searches, and Ctrl-C cancels.";

pub fn find(name: &str) -> Option<&'static Command> {
    let name = if name.eq_ignore_ascii_case(".exit") { ".quit" } else { name };
    COMMANDS.iter().find(|command| command.name.eq_ignore_ascii_case(name))
}

pub fn run(shell: &mut Shell, piece: &Piece) -> Result<(), Failure> {
    let line = piece.text.trim().trim_end_matches(';').trim_end();
    let (name, argument) = line.split_once(char::is_whitespace).map_or((line, ""), |(name, it)| (name, it.trim()));
    let (outcome, blamed) = match find(name) {
        None => (Err(unknown("command", name, COMMANDS.iter().map(|it| it.name), ".help lists them").into()), name),
        Some(Command { argument: Argument::None, .. }) if !argument.is_empty() => {
            (Err(Error::invalid(format_args!("{name} takes no argument")).into()), argument)
        }
        Some(command) => ((command.run)(shell, unquoted(argument)), if argument.is_empty() { name } else { argument }),
    };
    let column = piece.text[..piece.text.rfind(blamed).unwrap_or(0)].chars().count() + 1;
    let [start, end] = [column, column + blamed.chars().count()].map(|column| Position { line: 1, column });
    outcome.map_err(|failure| failure.within(piece, Some(Span { start, end })))
}

fn unquoted(argument: &str) -> &str {
    ['\'', '"'].iter().find_map(|&quote| argument.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(argument)
}

fn unknown(kind: &str, name: &str, known: impl IntoIterator<Item = impl ToString>, otherwise: &str) -> Error {
    let hint = closest(name, known).map_or(otherwise.into(), |known| format!("did you mean \"{known}\"?"));
    Error::invalid(format_args!("unknown {kind} \"{name}\"")).with_hint(hint)
}

fn help(_: &mut Shell, _: &str) -> Result<(), Failure> {
    for Command { name, argument, help, .. } in COMMANDS {
        let argument = match argument {
            Argument::None => "",
            Argument::Table(usage) | Argument::Path(usage) => usage,
            Argument::Format => "[FORMAT]",
            Argument::Switch => "on|off",
            Argument::Count => "N|all",
        };
        writeln!(io::stdout(), "{:<18}{help}", format!("{name} {argument}"))?;
    }
    Ok(writeln!(io::stdout(), "\n{KEYS}")?)
}

fn tables(shell: &mut Shell, _: &str) -> Result<(), Failure> {
    shell.session.table_names().iter().try_for_each(|name| Ok(writeln!(io::stdout(), "{}", printable(name))?))
}

fn schema(shell: &mut Shell, wanted: &str) -> Result<(), Failure> {
    let tables = if wanted.is_empty() { shell.session.table_names() } else { vec![wanted.into()] };
    for table in tables {
        let name = printable(&quoted_name(&table)).into_owned();
        // Asking for the columns first keeps an error from pointing into SQL that the user never wrote.
        let whole = |_| shell.session.sql(&format!("FROM {}", quoted_name(&table)))?.fully_inferred();
        let inferred = || shell.session.columns_of(&table).and_then(whole);
        let columns = match interrupt::cancellable(|group| Ok(group.run(inferred)?.columns().to_vec())) {
            Ok(columns) => columns,
            Err(Failure::Engine(error)) if wanted.is_empty() && !matches!(error, Error::Cancelled) => {
                writeln!(io::stdout(), "-- {name}: {}", printable(&error.to_string()))?;
                continue;
            }
            Err(failure) => return Err(failure),
        };
        let lines = columns.iter().map(|(name, ty)| printable(&format!("  {} {ty}", quoted_name(name))).into_owned());
        writeln!(io::stdout(), "CREATE TABLE {name} (\n{}\n);", Vec::from_iter(lines).join(",\n"))?;
    }
    Ok(())
}

fn mode(shell: &mut Shell, name: &str) -> Result<(), Failure> {
    if name.is_empty() {
        return Ok(writeln!(io::stderr(), "{}", shell.output.format.name())?);
    }
    let choices = || format!("the formats are {}", Format::names().join(", "));
    shell.output.format =
        Format::from_str(name, true).map_err(|_| unknown("format", name, Format::names(), &choices()))?;
    Ok(())
}

fn max_rows(shell: &mut Shell, count: &str) -> Result<(), Failure> {
    let rows = if matches!(count, "all" | "-1") { Ok(usize::MAX) } else { count.parse() };
    shell.output.max_rows = rows.map_err(|_| Error::invalid(".maxrows takes a number of rows, or all"))?;
    Ok(())
}

fn timer(shell: &mut Shell, switch: &str) -> Result<(), Failure> {
    shell.timer = match switch.to_lowercase().as_str() {
        "on" | "" => true,
        "off" => false,
        _ => return Err(Error::invalid(".timer takes on or off").into()),
    };
    Ok(())
}

fn read(shell: &mut Shell, path: &str) -> Result<(), Failure> {
    if path.is_empty() { Err(Error::invalid(".read takes a file").into()) } else { shell.run_file(&expanded(path)) }
}

fn output(shell: &mut Shell, path: &str) -> Result<(), Failure> {
    shell.output.redirect((!matches!(path, "" | "stdout")).then(|| expanded(path)));
    Ok(())
}

/// The path with the home folder for a leading `~`, which no outer shell has seen.
fn expanded(path: &str) -> PathBuf {
    path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or_else(|| path.into())
}
