//! Runs each file in `slt/` in each [configuration](CONFIGURATIONS). `SLT=windows` picks files by name.
//!
//! A row is one line, with its values as `CAST(… AS VARCHAR)` prints them.

use std::path::Path;

use rddql::{Error, Session};
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};

use crate::configurations::CONFIGURATIONS;

struct Connection(Session);

impl DB for Connection {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let query = self.0.sql(sql)?;
        if query.columns().is_empty() {
            return Ok(DBOutput::StatementComplete(0));
        }
        let text = |(value, (_, ty)): (&rddql::Value, &(_, _))| match value.to_text(ty) {
            empty if empty.is_empty() => "(empty)".to_string(),
            text => text,
        };
        let rows = query.rows()?.map(|row| Ok(row?.iter().zip(query.columns()).map(text).collect()));
        let types = vec![DefaultColumnType::Any; query.columns().len()];
        Ok(DBOutput::Rows { types, rows: rows.collect::<Result<_, Error>>()? })
    }
}

#[test]
fn every_configuration_gives_the_recorded_answers() {
    let wanted = std::env::var("SLT").unwrap_or_default();
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("slt")).unwrap();
    let files = files.map(|file| file.unwrap().path());
    let files: Vec<_> = files.filter(|file| file.file_name().unwrap().to_string_lossy().contains(&wanted)).collect();
    assert!(!files.is_empty(), "no file's name contains {wanted}");
    let mut failures = Vec::new();
    for file in files {
        for configuration in CONFIGURATIONS {
            let mut runner = Runner::new(|| async { Ok(Connection(configuration.session())) });
            let before = failures.len();
            for record in sqllogictest::parse_file(&file).unwrap() {
                failures.extend(runner.run(record).err().map(|error| format!("{}: {error}", configuration.name)));
            }
            if failures.len() > before {
                break;
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
