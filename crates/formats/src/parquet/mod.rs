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
mod indexes;
pub(crate) mod interval;
mod pages;
mod plain;
mod reader;
mod schema;
mod source;
mod statistics;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use file::ParquetFile;
use rddql_expr::{ColumnStatistics, Result, Type};

use crate::read::{FileScan, Format, Host};
use crate::scan::{ColumnReader, Counter, Undecided};
use crate::storage::StoredFile;
use crate::{Batches, Split};

/// A row group is not cut into splits smaller than this, since each of them decodes its dictionaries again.
const MIN_SPLIT_ROWS: usize = 1 << 16;

pub(crate) struct ParquetFiles(Vec<Arc<ParquetFile>>);

impl ParquetFiles {
    /// Reads the footers.
    pub fn open(files: &[StoredFile], host: &dyn Host) -> Result<Self> {
        host.map(files.into(), |stored, _| ParquetFile::open(stored).map(Arc::new)).map(Self)
    }

    /// The row groups that have rows, of the files for which something is given, each with that.
    fn groups<'a, T>(&'a self, given: &'a [Option<T>]) -> impl Iterator<Item = (RowGroup<'a>, &'a T)> {
        let files = self.0.iter().zip(given).filter_map(|(file, given)| Some((file, given.as_ref()?)));
        let all =
            files.flat_map(|(file, given)| (0..file.groups()).map(move |index| (RowGroup { file, index }, given)));
        all.filter(|(group, _)| group.rows() > 0)
    }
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

impl Format for ParquetFiles {
    fn columns(&self, file: usize) -> &[(String, Type)] {
        &self.0[file].columns
    }

    fn rows(&self) -> u64 {
        let groups = self.0.iter().flat_map(|file| (0..file.groups()).map(|group| file.rows(group) as u64));
        groups.fold(0, u64::saturating_add)
    }

    fn statistics(&self, positions: &[Option<usize>]) -> ColumnStatistics {
        let chunks = self.part_statistics(positions);
        let merged = statistics::merge(&chunks);
        let coded = self.groups(positions).next().and_then(|(group, &column)| distinct::Coded::take(group, column));
        ColumnStatistics { distinct: distinct::estimate(self.rows(), &merged, &chunks, coded), ..merged }
    }

    fn part_statistics(&self, positions: &[Option<usize>]) -> Vec<(usize, ColumnStatistics)> {
        self.groups(positions).map(|(group, &column)| (group.rows(), group.statistics(column))).collect()
    }

    fn is_columnar(&self) -> bool {
        true
    }

    fn splits(&self, scans: &[Option<FileScan>], threads: usize) -> Result<Vec<Box<dyn Split>>> {
        let wanted = self
            .groups(scans)
            .filter_map(|(group, scan)| Some((group, scan, scan.prune(|column| group.statistics(column))?)));
        let wanted: Vec<_> = wanted.collect();
        let total = wanted.iter().fold(0usize, |rows, (group, ..)| rows.saturating_add(group.rows()));
        let split_rows = (total / (4 * threads)).max(MIN_SPLIT_ROWS);
        let mut splits: Vec<Box<dyn Split>> = Vec::new();
        for (group, scan, filters) in wanted {
            // Each piece may have to decompress the same huge pages, so more pieces than threads would lose time.
            // From a server, each would fetch them too.
            let pieces = (group.rows() / split_rows).clamp(1, if group.file.stored.is_remote() { 1 } else { threads });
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
    scan: FileScan,
    filters: Undecided,
}

impl Split for Rows {
    fn read(&self) -> Result<Batches> {
        let (source, scan) = (self.file.stored.open()?, self.scan.scan());
        let group = RowGroup { file: &self.file, index: self.group };
        let filters = self.filters.but_for(indexes::ruled_out(group, &source, &self.scan, &self.filters));
        if filters.rows_from(self.rows.start).start >= self.rows.end {
            return source.check().map(|()| Box::new(std::iter::empty()) as _);
        }
        let mut batches = self.scan.run(self.rows.clone(), &filters, |column| -> Result<Box<dyn ColumnReader>> {
            if self.file.stored.is_remote() {
                self.file.bytes(self.group, column).for_each(|chunk| source.announce(chunk));
            }
            if let Some(chunk) = self.file.decodable(self.group, column) {
                return Ok(Box::new(reader::ChunkReader::new(source.clone(), chunk, scan.clone())));
            }
            scan.counters.add(Counter::FallbackChunks, 1);
            Ok(Box::new(fallback::ArrowReader::new(source.clone(), &self.file, self.group, column, self.rows.clone())?))
        })?;
        Ok(Box::new(std::iter::from_fn(move || {
            let batch = batches.next()?;
            Some(source.check().and(batch))
        })))
    }
}

/// The error for bytes that break the format. [`Source::blame`](crate::storage::Source::blame) adds the file's name.
fn damaged(what: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}
