//! What the tests share: tables written as Parquet, and results as lines of text.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use rddql::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use rddql::{Query, Session, SessionBuilder};
use tempfile::TempDir;

pub fn write_parquet(path: &Path, batches: &[RecordBatch], group_rows: usize) {
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).build();
    let mut writer = ArrowWriter::try_new(File::create(path).unwrap(), batches[0].schema(), Some(properties)).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.close().unwrap();
}

pub fn ints(values: impl IntoIterator<Item = Option<i64>>) -> ArrayRef {
    Arc::new(Int64Array::from_iter(values))
}

pub fn texts(values: impl IntoIterator<Item = Option<String>>) -> ArrayRef {
    Arc::new(StringArray::from_iter(values))
}

/// A session on three threads, with a folder for its tables.
pub struct Database {
    pub session: Session,
    pub folder: TempDir,
}

impl Database {
    pub fn new() -> Self {
        Self::limited(usize::MAX)
    }

    pub fn limited(bytes: usize) -> Self {
        Self::with(Session::builder().threads(3).memory_limit(bytes))
    }

    pub fn with(builder: SessionBuilder) -> Self {
        Self { session: builder.build().unwrap(), folder: TempDir::new().unwrap() }
    }

    pub fn add(&self, name: &str, columns: Vec<(&str, ArrayRef)>, group_rows: usize) {
        let path = self.folder.path().join(format!("{name}.parquet"));
        write_parquet(&path, &[RecordBatch::try_from_iter(columns).unwrap()], group_rows);
        self.session.register_path(name, path).unwrap();
    }

    pub fn query(&self, sql: &str) -> Query {
        self.session.sql(sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }
}

/// Each row of the result, with `|` between its values.
pub fn lines(query: &Query) -> Vec<String> {
    let line = |row: rddql::Result<Vec<rddql::Value>>| {
        row.unwrap().iter().zip(query.columns()).map(|(value, (_, ty))| value.to_text(ty)).collect::<Vec<_>>().join("|")
    };
    query.rows().unwrap().map(line).collect()
}

pub fn sorted(mut lines: Vec<String>) -> Vec<String> {
    lines.sort();
    lines
}

pub fn text(value: Option<impl ToString>) -> String {
    value.map_or("NULL".into(), |value| value.to_string())
}

/// The total of one of the counters that `EXPLAIN ANALYZE` shows, for a query that has run.
pub fn counter(query: &Query, name: &str) -> u64 {
    query
        .stages()
        .steps()
        .flat_map(|step| &step.counters)
        .filter(|counter| counter.0 == name)
        .map(|counter| counter.1)
        .sum()
}
