//! The prompt, and results on a terminal of 80 columns.

use std::process::Command;

use rexpect::reader::Options;
use rexpect::session::{PtySession, spawn_with_options};

use crate::{ENDLESS, command};

const PROMPT: &str = "rddql> ";

struct Terminal(PtySession);

impl Terminal {
    fn open(mut command: Command) -> Self {
        command.args(["--tpch", "0.001"]);
        Self(spawn_with_options(command, Options::new().timeout_ms(Some(60_000))).unwrap())
    }

    fn plain() -> Self {
        let mut command = command(&[]);
        command.env("NO_COLOR", "1");
        Self::open(command)
    }

    /// Types at the next prompt.
    fn enter(&mut self, keys: &str) -> &mut Self {
        // The editor turns bracketed paste on when it starts to read.
        self.expect("\x1b[?2004h");
        self.expect(PROMPT);
        self.press(keys)
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.0.send(keys).and_then(|_| self.0.flush()).unwrap();
        self
    }

    /// What came before `text`.
    fn expect(&mut self, text: &str) -> String {
        self.0.exp_string(text).unwrap()
    }
}

fn shown(args: &[&str], no_colour: bool) -> String {
    // Without standard error, a slow machine draws no progress bar.
    let mut command = Command::new("sh");
    command.args(["-c", r#"exec "$0" "$@" 2>/dev/null"#, env!("CARGO_BIN_EXE_rddql")]).args(args);
    command.env("TERM", "xterm").env_remove("NO_COLOR").envs(no_colour.then_some(("NO_COLOR", "1")));
    // The reader makes a character of each byte.
    let bytes = Terminal::open(command).0.exp_eof().unwrap().chars().map(|byte| byte as u8).collect();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn a_table_fits_and_says_what_it_leaves_out() {
    let table = shown(&["-c", "FROM lineitem"], true);
    assert!(table.lines().all(|line| line.chars().count() <= 80) && !table.contains('\x1b'), "{table}");
    assert!(table.contains("6,005 rows (40 shown), 16 columns (") && table.lines().count() == 47, "{table}");
    let ends = shown(&["-c", ".maxrows 3", "-c", "SELECT range, repeat('語', 90) FROM range(10000)"], true);
    let numbers = ends.lines().skip(4).take(4).map(|line| line.split('│').nth(1).unwrap().trim());
    assert_eq!(Vec::from_iter(numbers), ["0", "1", "⋮", "9999"]);
    assert!(ends.contains("語…"), "{ends}");
}

#[test]
fn no_format_gives_a_terminal_an_escape_to_obey() {
    assert!(shown(&["-c", "SELECT NULL"], false).contains("\x1b[2mNULL\x1b[0m"));
    for format in ["table", "csv", "json", "jsonl", "markdown", "line"] {
        let text = shown(&["--format", format, "-c", "SELECT chr(27) || chr(155) || chr(8294) AS \"\x07\""], true);
        assert!(text.contains("u009b") && !text.contains(['\x1b', '\u{9b}', '\x07', '\u{2066}']), "{text}");
    }
}

#[test]
fn a_statement_runs_at_its_semicolon_and_an_error_ends_nothing() {
    let mut terminal = Terminal::plain();
    terminal.expect("Tables: customer, lineitem");
    terminal.enter("selct 1;\r").expect("did you mean \"SELECT\"?");
    terminal.enter("SELECT length(';\r') +\r400 AS n;\r").expect("402");
    terminal.enter("SELECT 'abandoned\x03").enter(".help\r").expect("Run a script");
    terminal.enter("\x04").0.exp_eof().unwrap();
    assert!(matches!(terminal.0.process().wait().unwrap(), rexpect::process::WaitStatus::Exited(_, 0)));
}

#[test]
fn an_open_statement_says_what_it_waits_for() {
    let mut terminal = Terminal::plain();
    terminal.enter("SELECT 1\r").expect("end the statement with ;");
    terminal.press(".tables\r").expect("the statement above has no ; yet");
    terminal.press("\x03").enter("FROM lineitem LIMIT 1;\r").expect(".mode line shows every column");
}

#[test]
fn tab_completes_each_kind_of_name() {
    let mut terminal = Terminal::plain();
    terminal.enter(".mo\t cs\t\r");
    terminal.enter("sel\t uppe\tr_na\t) fro\t regi\t limit 1;\r").expect("\nAFRICA");
    terminal.enter("FROM nation n, region r SELECT max(r.\tna\t);\r").expect("\nMIDDLE EAST");
    terminal.enter("SELECT upper('Cargo.t\t);\r").expect("CARGO.TOML");
}

#[test]
fn history_outlasts_the_session_and_keywords_have_colour() {
    let folder = tempfile::tempdir().unwrap();
    let open = || {
        let mut command = command(&[]);
        command.env("RDDQL_HISTORY", folder.path().join("history"));
        Terminal::open(command)
    };
    let mut first = open();
    first.enter("SELECT 6 *\r7000;\r").expect("42000");
    first.enter("SELECT 1;\r").expect("\x1b[32mSELECT\x1b[0m");
    first.enter("exit\r").0.exp_eof().unwrap();
    open().enter("\x127000\r").expect("42000");
}

#[test]
fn ctrl_c_cancels_any_statement_and_keeps_the_tables() {
    let mut terminal = Terminal::plain();
    terminal.enter("CREATE TABLE kept AS SELECT 12345::UBIGINT AS n;\r");
    for statement in ["", "CREATE TABLE lost AS", "INSERT INTO kept"] {
        terminal.enter(&format!("{statement} {ENDLESS}; DROP TABLE kept;\r")).expect("0% ");
        terminal.press("\x03").expect("error: the query was cancelled");
    }
    terminal.enter("SELECT sum(n) * 2 FROM kept;\r").expect("24690");
    terminal.enter("FROM lost;\r").expect("unknown table");
}
