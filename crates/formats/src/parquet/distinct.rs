//! Estimates how many distinct values a column has, which footers do not say, without decoding any.
//!
//! A dictionary is an exact count for a sample of rows. What it implies for the table depends on whether equal values
//! lie together, which shows in whether the row groups' ranges overlap.

use itertools::Itertools;
use rddql_expr::{ColumnStatistics, Value};

use super::RowGroup;
use super::header::{Encoding, Kind};
use super::pages::Pages;
use crate::distinct::Sample;

/// The most page headers to read for a sample.
const MAX_PAGES: usize = 64;

/// The first rows of a table, as far as they are dictionary-coded.
pub(super) struct Coded {
    sample: Sample,
    /// Whether the writer gave up on the dictionary because it kept growing.
    overflowed: bool,
}

impl Coded {
    /// Damage gives no sample here, and an error when the column is read.
    pub fn take(group: RowGroup, column: usize) -> Option<Self> {
        let chunk = group.file.decodable(group.index, column)?;
        let mut pages = Pages::new(group.file.stored.open().ok()?, chunk);
        let dictionary = pages.next().ok().filter(|page| page.header.kind == Kind::Dictionary)?;
        let sample = |rows: usize, overflowed| Self {
            sample: Sample { rows: rows as f64, distinct: dictionary.header.values as f64, is_in_runs: false },
            overflowed,
        };
        let stored = group.file.chunk(group.index, group.file.leaves[column]?);
        let mut data_encodings = stored.page_encoding_stats_mask().into_iter().flat_map(|mask| mask.encodings());
        let all_coded = stored.page_encoding_stats_mask().is_some()
            && data_encodings.all(|encoding| encoding != parquet::basic::Encoding::PLAIN);
        let mut rows = 0;
        for _ in 0..MAX_PAGES {
            if all_coded || rows >= group.rows() {
                break;
            }
            let header = pages.next().ok()?.header;
            if header.encoding != Encoding::Dictionary {
                return Some(sample(rows, true));
            }
            rows += header.values;
        }
        Some(sample(group.rows(), false))
    }
}

pub(super) fn estimate(
    rows: u64,
    column: &ColumnStatistics,
    chunks: &[(usize, ColumnStatistics)],
    coded: Option<Coded>,
) -> Option<u64> {
    let values = rows.saturating_sub(column.nulls.unwrap_or(0));
    let int = |bound: &Option<Value>| bound.as_ref()?.as_int();
    let span = int(&column.min).zip(int(&column.max)).map(|(min, max)| max.abs_diff(min) as f64 + 1.0);
    let sampled =
        coded.filter(|it| it.sample.distinct > 0.0 && it.sample.rows > 0.0).map(|Coded { sample, overflowed }| {
            // A sample that seems to have seen every value, yet whose dictionary kept growing, has its equal values in runs.
            let is_in_runs = is_clustered(chunks) || overflowed && sample.among(rows) < 1.1 * sample.distinct;
            Sample { is_in_runs, ..sample }.among(rows)
        });
    let estimate = sampled.into_iter().chain(span).reduce(f64::min)?;
    Some((estimate.round() as u64).min(values))
}

/// Whether there are several chunks, and most of their ranges are clear of the next in order.
fn is_clustered(chunks: &[(usize, ColumnStatistics)]) -> bool {
    let ranges = chunks.iter().filter_map(|(_, chunk)| chunk.min.as_ref().zip(chunk.max.as_ref()));
    let pairs = ranges.sorted_by(|a, b| a.0.compare(b.0)).tuple_windows();
    let clear = pairs.filter(|((min, max), (next, _))| max.compare(next).is_le() && min != next).count();
    clear > 0 && 2 * clear >= chunks.len() - 1
}
