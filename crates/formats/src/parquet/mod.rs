//! Parquet files as a table.
//!
//! The `parquet` crate parses footers. Flat columns in the common encodings are decoded here, by [`reader`], because
//! a scan gains most by not decoding: it keeps dictionaries, and passes over the rows and pages that filters have
//! rejected. Every other column goes through the crate's Arrow reader, in [`fallback`].

mod distinct;
mod fallback;
mod file;
mod header;
mod hybrid;
pub(crate) mod interval;
mod pages;
mod plain;
mod reader;
mod source;
mod statistics;

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use file::ParquetFile;
use itertools::{EitherOrBoth, Itertools};
use rddql_expr::{ColumnStatistics, Error, Result, Type};
use source::Source;

use crate::scan::{ColumnReader, Counter, Undecided};
use crate::{Batches, Scan, Split, Table};

/// A row group is not cut into splits smaller than this, since each of them decodes its dictionaries again.
const MIN_SPLIT_ROWS: usize = 1 << 16;

/// Files with the same columns, one after another.
pub(crate) struct ParquetTable {
    files: Vec<Arc<ParquetFile>>,
    statistics: Vec<OnceLock<ColumnStatistics>>,
}

impl ParquetTable {
    /// Reads the footers of one or more files.
    pub fn open(paths: Vec<PathBuf>) -> Result<Self> {
        let files: Vec<_> = paths.into_iter().map(|path| ParquetFile::open(path).map(Arc::new)).try_collect()?;
        files[1..].iter().try_for_each(|file| check_same_columns(&files[0], file))?;
        Ok(Self { statistics: vec![OnceLock::new(); files[0].columns.len()], files })
    }

    /// The row groups that have rows.
    fn groups(&self) -> impl Iterator<Item = RowGroup<'_>> {
        let all = self.files.iter().flat_map(|file| (0..file.groups()).map(move |index| RowGroup { file, index }));
        all.filter(|group| group.rows() > 0)
    }
}

fn check_same_columns(first: &ParquetFile, file: &ParquetFile) -> Result<()> {
    let other = first.path.display();
    let difference = first.columns.iter().zip_longest(&file.columns).find_map(|pair| match pair {
        EitherOrBoth::Both(expected, found) if expected == found => None,
        EitherOrBoth::Both((name, ty), (own_name, own_type)) => {
            Some(format!("it has the column \"{own_name}\" {own_type} where {other} has \"{name}\" {ty}"))
        }
        EitherOrBoth::Left((name, _)) => Some(format!("it lacks the column \"{name}\" of {other}")),
        EitherOrBoth::Right((name, _)) => Some(format!("it has the column \"{name}\", which {other} lacks")),
    });
    difference.map_or(Ok(()), |message| Err(Error::File { path: file.path.clone(), message }))
}

#[derive(Clone, Copy)]
struct RowGroup<'a> {
    file: &'a Arc<ParquetFile>,
    index: usize,
}

impl RowGroup<'_> {
    fn rows(self) -> usize {
        self.file.rows(self.index)
    }

    fn statistics(self, column: usize) -> ColumnStatistics {
        statistics::of_chunk(self.file, self.index, column)
    }
}

impl Table for ParquetTable {
    fn columns(&self) -> &[(String, Type)] {
        &self.files[0].columns
    }

    fn rows(&self) -> u64 {
        self.groups().fold(0, |rows, group| rows.saturating_add(group.rows() as u64))
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let gather = || {
            let chunks: Vec<_> = self.groups().map(|group| (group.rows(), group.statistics(column))).collect();
            let merged = statistics::merge(&chunks);
            let sample = self.groups().next().and_then(|group| distinct::Sample::take(group, column));
            ColumnStatistics { distinct: distinct::estimate(self.rows(), &merged, &chunks, sample), ..merged }
        };
        self.statistics[column].get_or_init(gather).clone()
    }

    fn recipe(&self) -> Option<Vec<u8>> {
        crate::recipe::Recipe::parquet(self.files.iter().map(|file| &*file.path)).to_bytes()
    }

    fn splits(self: Arc<Self>, scan: &Arc<Scan>, threads: usize) -> Result<Vec<Box<dyn Split>>> {
        let wanted = self.groups().filter_map(|group| Some((group, scan.prune(|column| group.statistics(column))?)));
        let wanted: Vec<_> = wanted.collect();
        let total = wanted.iter().fold(0usize, |rows, (group, _)| rows.saturating_add(group.rows()));
        let split_rows = (total / (4 * threads)).max(MIN_SPLIT_ROWS);
        let mut splits: Vec<Box<dyn Split>> = Vec::new();
        for (group, filters) in wanted {
            // Each piece may have to decompress the same huge pages, so more pieces than threads would lose time.
            let pieces = (group.rows() / split_rows).clamp(1, threads);
            let piece_rows = group.rows().div_ceil(pieces);
            for first in (0..group.rows()).step_by(piece_rows) {
                let (file, rows) = (group.file.clone(), first..group.rows().min(first + piece_rows));
                splits.push(Box::new(Rows {
                    file,
                    group: group.index,
                    rows,
                    scan: scan.clone(),
                    filters: filters.clone(),
                }));
            }
        }
        Ok(splits)
    }
}

/// Some rows of one row group.
struct Rows {
    file: Arc<ParquetFile>,
    group: usize,
    rows: Range<usize>,
    scan: Arc<Scan>,
    filters: Undecided,
}

impl Split for Rows {
    fn read(&self) -> Result<Batches> {
        let (source, version) = (Source::open(&self.file.path)?, self.file.version);
        source.check(version)?;
        let mut batches =
            self.scan.run(self.rows.clone(), &self.filters, |column| -> Result<Box<dyn ColumnReader>> {
                if let Some(chunk) = self.file.decodable(self.group, column) {
                    return Ok(Box::new(reader::ChunkReader::new(source.clone(), chunk, self.scan.clone())));
                }
                self.scan.counters.add(Counter::FallbackChunks, 1);
                Ok(Box::new(fallback::ArrowReader::new(
                    source.clone(),
                    &self.file,
                    self.group,
                    column,
                    self.rows.clone(),
                )?))
            })?;
        // Checking after each read keeps rows of a newer file from ever being given.
        Ok(Box::new(std::iter::from_fn(move || {
            let batch = batches.next()?;
            Some(source.check(version).and(batch))
        })))
    }
}

/// The error for bytes that break the format. [`Source::blame`] adds the file's name.
fn damaged(what: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}
