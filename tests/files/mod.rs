//! Users' own files, which the tests write themselves.

mod csv;
mod folders;
mod json;
mod pieces;
mod types;
mod writing;

use std::fs;
use std::path::PathBuf;

use crate::support::{Database, lines};

/// More rows than a sample has.
const MANY: usize = 80_000;
const LATE: usize = 71_003;

/// In SQL, `@` stands for the folder.
impl Database {
    fn put(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    fn placed(&self, sql: &str) -> String {
        sql.replace('@', &format!("{}/", self.folder.path().display()))
    }

    fn rows(&self, sql: &str) -> Vec<String> {
        lines(&self.query(&self.placed(sql)))
    }

    /// The columns, then the rows.
    fn table(&self, sql: &str) -> Vec<String> {
        let query = self.query(&self.placed(sql));
        let columns: Vec<_> = query.columns().iter().map(|(name, ty)| format!("{name} {ty}")).collect();
        [vec![columns.join(", ")], lines(&query)].concat()
    }

    #[track_caller]
    fn fails(&self, sql: &str, words: &[&str]) {
        let error = self.session.sql(&self.placed(sql)).and_then(|query| query.collect()).expect_err(sql);
        let message = rddql::Report::new(&error).to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }

    #[track_caller]
    fn warns(&self, words: &[&str]) {
        let warnings = self.session.take_warnings().join("\n");
        assert!(
            words.iter().all(|word| warnings.contains(word)) && words.is_empty() == warnings.is_empty(),
            "{warnings}"
        );
    }
}

/// [`MANY`] lines after a first.
fn many(first: &str, line: impl Fn(usize) -> String) -> String {
    (0..MANY).fold(first.to_string(), |text, row| text + &line(row) + "\n")
}
