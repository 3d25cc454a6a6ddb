//! Seeded random queries over random tables. Each has one right answer, so any two ways to run it must agree.

mod expr;
mod query;
mod tables;

use std::path::{Path, PathBuf};

use rddql::{Error, Result, Session, Value};
use tempfile::TempDir;

use self::query::Generator;
use crate::configurations::CONFIGURATIONS;

/// The rows of a row group, where the tables are stored in many.
const GROUP_ROWS: usize = 5;

/// The rows in any order. Either zero may stand for a group that has both.
fn answer(session: &Session, sql: &str) -> Result<Vec<String>> {
    let query = session.sql(sql)?;
    let text = |(value, (_, ty)): (&Value, &(_, _))| match value {
        Value::Float(float) => Value::Float(float + 0.0).to_text(ty),
        other => other.to_text(ty),
    };
    let line = |row: Vec<Value>| row.iter().zip(query.columns()).map(text).collect::<Vec<_>>().join("|");
    query.rows()?.map(|row| row.map(line)).collect::<Result<_>>().map(crate::support::sorted)
}

fn number_from_environment(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}

/// `SEEDS=100` runs more sets of tables, and `FIRST_SEED` others.
#[test]
fn every_plan_and_partitioning_gives_the_same_answer() {
    let first = number_from_environment("FIRST_SEED", 0);
    let (mut faults, mut with_rows, mut all) = (Vec::new(), 0, 0);
    for seed in first..first + number_from_environment("SEEDS", 6) {
        let [whole, split] = [usize::MAX, GROUP_ROWS].map(|group_rows| {
            let folder = TempDir::new().unwrap();
            tables::write(folder.path(), seed, group_rows);
            folder
        });
        let sessions = CONFIGURATIONS.iter().map(|configuration| {
            let session = configuration.session();
            session.attach(if configuration.threads == 1 { whole.path() } else { split.path() }).unwrap();
            (configuration.name, session)
        });
        let (sessions, mut generator) = (sessions.collect::<Vec<_>>(), Generator::new(seed));
        for sql in std::iter::repeat_with(|| generator.statement()).take(50) {
            all += 1;
            let expected = match answer(&sessions[0].1, &sql) {
                Ok(rows) => rows,
                // A row overflows. Another plan may rightly never reach it.
                Err(Error::Data(_)) => continue,
                Err(error) => {
                    faults.push(format!("seed {seed}: {error}\n{sql}"));
                    continue;
                }
            };
            with_rows += usize::from(!expected.is_empty());
            faults.extend(sessions[1..].iter().find_map(|(name, session)| match answer(session, &sql) {
                Ok(rows) if rows == expected => None,
                other => Some(format!("seed {seed}, {name}: {other:?}\nexpected {expected:?}\n{sql}")),
            }));
        }
    }
    assert!(faults.is_empty(), "{} faults\n{}", faults.len(), faults.join("\n\n"));
    assert!(with_rows * 2 > all, "only {with_rows} of {all} queries gave rows");
}

/// Writes a folder of tables and queries for each seed.
#[test]
#[ignore = "only against_duckdb.py has a use for the files"]
fn write_cases() {
    let (root, first) = (PathBuf::from(std::env::var("CASES").unwrap()), number_from_environment("FIRST_SEED", 0));
    for seed in first..first + number_from_environment("SEEDS", 1) {
        let (folder, mut generator) = (root.join(seed.to_string()), Generator::new(seed));
        std::fs::create_dir_all(&folder).unwrap();
        tables::write(&folder, seed, GROUP_ROWS);
        let queries: String = std::iter::repeat_with(|| generator.statement() + "\n").take(100).collect();
        std::fs::write(Path::join(&folder, "_queries.sql"), queries).unwrap();
    }
}
