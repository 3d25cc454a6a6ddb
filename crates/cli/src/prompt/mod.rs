//! The prompt: line editing and history, on `rustyline`.

mod complete;
mod highlight;

use std::io::{self, Write};
use std::path::PathBuf;

use complete::Names;
use rddql::syntax::quoted_name;
use rddql::{Error, printable};
use rustyline::error::ReadlineError;
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, ColorMode, CompletionType, Config, Context, Editor, Helper};

use crate::commands;
use crate::failure::Failure;
use crate::script::{is_command, is_complete};
use crate::shell::Shell;

const HISTORY_ENTRIES: usize = 10_000;
const TABLES_IN_GREETING: usize = 12;

/// Completes, highlights, and tells when a statement is whole.
struct Assistant {
    names: Names,
}

impl Helper for Assistant {}

/// Stands where the editor cannot draw a second prompt: on a new line of a statement that is still open.
struct Reminder;

impl Hint for Reminder {
    fn display(&self) -> &str {
        "… end the statement with ;"
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Assistant {
    type Hint = Reminder;

    fn hint(&self, input: &str, cursor: usize, _: &Context) -> Option<Reminder> {
        (cursor == input.len() && input.ends_with('\n') && !is_complete(input)).then_some(Reminder)
    }
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let input = context.input();
        let last_word = input.rsplit('\n').next().and_then(|line| line.split_whitespace().next());
        Ok(if is_complete(input) || undotted_command(input).is_some() || ends_with_command(input) {
            ValidationResult::Valid(None)
        } else if last_word.and_then(commands::find).is_some() {
            ValidationResult::Invalid(Some("  ← the statement above has no ; yet. Ctrl-C drops it".into()))
        } else {
            ValidationResult::Incomplete
        })
    }
}

fn ends_with_command(input: &str) -> bool {
    let (before, last) = input.trim_end().rsplit_once('\n').unwrap_or(("", input));
    is_command(last) && is_complete(before) || is_command(input) && last.trim_end().ends_with(';')
}

/// What people type when they are lost.
fn undotted_command(input: &str) -> Option<&'static str> {
    match input.trim().trim_end_matches(';').to_lowercase().as_str() {
        "help" | "\\?" => Some(".help"),
        "quit" | "exit" | "\\q" => Some(".quit"),
        _ => None,
    }
}

/// Runs what is typed until the input ends, and goes on after an error.
pub fn converse(shell: &mut Shell) -> Result<(), Failure> {
    let (mut editor, history) = (editor().map_err(terminal_error)?, history_file());
    // A history that cannot be read or kept is no reason to refuse work.
    history.iter().for_each(|path| _ = editor.load_history(path));
    greet(&shell.session.table_names())?;
    loop {
        editor.set_helper(Some(Assistant { names: Names::new(shell.session.clone()) }));
        let prompt = match shell.output.path() {
            Some(path) => format!("rddql → {}> ", printable(&path.to_string_lossy())),
            None => "rddql> ".into(),
        };
        let input = match editor.readline(&prompt) {
            Ok(input) => input,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(terminal_error(error)),
        };
        if editor.add_history_entry(input.trim_end()).is_ok_and(|is_new| is_new) {
            history.iter().for_each(|path| _ = editor.append_history(path));
        }
        match shell.run_script("input", undotted_command(&input).unwrap_or(&input).as_bytes()) {
            Err(Failure::Quit) => return Ok(()),
            outcome => _ = outcome.map_err(Failure::report),
        }
    }
}

fn editor() -> rustyline::Result<Editor<Assistant, FileHistory>> {
    let colours = if std::env::var_os("NO_COLOR").is_some() { ColorMode::Disabled } else { ColorMode::Enabled };
    let config = Config::builder().max_history_size(HISTORY_ENTRIES)?.history_ignore_space(true).color_mode(colours);
    // The prompt stays on the terminal when results are redirected.
    let config = config.behavior(Behavior::PreferTerm).completion_type(CompletionType::List);
    Editor::with_config(config.completion_show_all_if_ambiguous(true).build())
}

fn history_file() -> Option<PathBuf> {
    let chosen = std::env::var_os("RDDQL_HISTORY").map(PathBuf::from);
    chosen.or_else(|| Some(std::env::home_dir()?.join(".rddql_history"))).filter(|path| !path.as_os_str().is_empty())
}

fn greet(tables: &[String]) -> io::Result<()> {
    let names = Vec::from_iter(tables.iter().take(TABLES_IN_GREETING).map(|name| quoted_name(name))).join(", ");
    let tables = match tables.len() {
        0 => "No tables yet. Query any file by its path: FROM 'sales.csv';".into(),
        1..=TABLES_IN_GREETING => format!("Tables: {names}"),
        all => format!("Tables: {names} and {} more", all - TABLES_IN_GREETING),
    };
    writeln!(io::stderr(), "rddql {}. Type .help for help.\n{}", env!("CARGO_PKG_VERSION"), printable(&tables))
}

fn terminal_error(error: ReadlineError) -> Failure {
    Error::Io { path: "the terminal".into(), source: io::Error::other(error) }.into()
}
