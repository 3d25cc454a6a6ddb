//! What the user should know about the files that were read, said once.

use std::collections::HashSet;
use std::io::{self, Write};

use rddql::printable;

const ABOUT_OPTIONS: &str = "hint: an option goes in a call, as in FROM read_csv('a.csv', skip = 1)";

#[derive(Default)]
pub struct Warnings {
    given: HashSet<String>,
}

impl Warnings {
    /// Prints those that are new. On a terminal, their lines break between words.
    pub fn give(&mut self, warnings: &[String]) -> io::Result<()> {
        let hint = warnings.iter().any(|warning| warning.contains("; set ")).then(|| ABOUT_OPTIONS.into());
        let lines = warnings.iter().map(|warning| format!("warning: {}", printable(warning))).chain(hint);
        for line in lines.filter(|line| self.given.insert(line.clone())) {
            let terminal = console::Term::stderr();
            let width = if terminal.is_term() { terminal.size().1.into() } else { usize::MAX };
            writeln!(io::stderr(), "{}", textwrap::fill(&line, textwrap::Options::new(width).subsequent_indent("  ")))?;
        }
        Ok(())
    }
}
