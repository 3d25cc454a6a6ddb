//! Estimates how many distinct values a column has, which footers do not say, without decoding any.
//!
//! A dictionary is an exact count for a sample of rows. What it implies for the table depends on whether equal values
//! lie together, which shows in whether the row groups' ranges overlap.

use itertools::Itertools;
use rddql_expr::{ColumnStatistics, Value};

use super::RowGroup;
use super::header::{Encoding, Kind};
use super::pages::Pages;
use super::source::Source;

/// The most page headers to read for a sample.
const MAX_PAGES: usize = 64;

/// The first rows of a table, as far as they are dictionary-coded.
pub(super) struct Sample {
    rows: f64,
    distinct: f64,
    /// Whether the writer gave up on the dictionary because it kept growing.
    overflowed: bool,
}

impl Sample {
    /// Damage gives no sample here, and an error when the column is read.
    pub fn take(group: RowGroup, column: usize) -> Option<Self> {
        let chunk = group.file.decodable(group.index, column)?;
        let mut pages = Pages::new(Source::open(&group.file.path).ok()?, chunk);
        let dictionary = pages.next().ok().filter(|page| page.header.kind == Kind::Dictionary)?;
        let sample =
            |rows: usize, overflowed| Self { rows: rows as f64, distinct: dictionary.header.values as f64, overflowed };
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

    /// The distinct values in `rows` rows, if each is drawn at random from the same values as the sample's.
    fn if_scattered(&self, rows: f64) -> f64 {
        let seen = |values: f64, draws: f64| -values * (-draws / values).exp_m1();
        let (mut few, mut many) = (self.distinct, rows.max(self.distinct));
        for _ in 0..32 {
            let middle = (few * many).sqrt();
            *if seen(middle, self.rows) < self.distinct { &mut few } else { &mut many } = middle;
        }
        many
    }
}

pub(super) fn estimate(
    rows: u64,
    column: &ColumnStatistics,
    chunks: &[(usize, ColumnStatistics)],
    sample: Option<Sample>,
) -> Option<u64> {
    let values = rows.saturating_sub(column.nulls.unwrap_or(0));
    let int = |bound: &Option<Value>| bound.as_ref()?.as_int();
    let span = int(&column.min).zip(int(&column.max)).map(|(min, max)| max.abs_diff(min) as f64 + 1.0);
    let sampled = sample.filter(|sample| sample.distinct > 0.0 && sample.rows > 0.0).map(|sample| {
        let scattered = sample.if_scattered(rows as f64);
        // A sample that seems to have seen every value, yet whose dictionary kept growing, has its equal values in runs.
        let in_runs = is_clustered(chunks) || sample.overflowed && scattered < 1.1 * sample.distinct;
        if in_runs { sample.distinct * rows as f64 / sample.rows } else { scattered }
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
