//! What Bloom filters and the page index rule out of a row group that its statistics could not.
//!
//! Both only save work, so one that is missing or cannot be decoded rules out nothing.

use std::ops::Range;

use itertools::Itertools;
use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::statistics::Statistics;
use rddql_expr::Value;

use super::plain::Layout;
use super::{RowGroup, statistics};
use crate::read::FileScan;
use crate::scan::{ColumnFilter, Counter, Undecided};
use crate::storage::Source;

/// The rows that cannot pass the filters. The ranges may overlap.
pub(super) fn ruled_out(group: RowGroup, source: &Source, scan: &FileScan, filters: &Undecided) -> Vec<Range<usize>> {
    let (mut rows, counters) = (Vec::new(), &scan.scan().counters);
    for filter in scan.scan().column_filters(filters) {
        let Some(leaf) = scan.as_stored(filter.column).and_then(|column| group.file.leaves[column]) else { continue };
        let chunk = group.file.chunk(group.index, leaf);
        if leaf.layout.and_then(|layout| is_absent(chunk, layout, source, &filter)) == Some(true) {
            counters.add(Counter::PartsBloomFiltered, 1);
            return std::iter::once(0..group.rows()).collect();
        }
        let Some((bounds, starts)) = page_index(chunk, source, group.rows()) else { continue };
        for (page, (&start, &end)) in starts.iter().tuple_windows().enumerate() {
            if filter.rules_out(statistics::known(group.file, leaf, of_page(&bounds, page).as_ref())) {
                counters.add(Counter::PagesPruned, 1);
                rows.push(start..end);
            }
        }
    }
    rows
}

/// Whether a chunk's Bloom filter has none of the values that a filter accepts.
fn is_absent(chunk: &ColumnChunkMetaData, layout: Layout, source: &Source, filter: &ColumnFilter) -> Option<bool> {
    let accepted = chunk.bloom_filter_offset().and_then(|_| filter.accepted_values())?;
    let bloom = source.guard(|| Sbbf::read_from_column_chunk(chunk, source)).ok()??;
    Some(!accepted.iter().any(|value| match (layout, value) {
        (Layout::I32, &&Value::Int(int)) => i32::try_from(int).is_ok_and(|int| bloom.check(&int)),
        (Layout::I64, &&Value::Int(int)) => i64::try_from(int).is_ok_and(|int| bloom.check(&int)),
        (Layout::Text, Value::Text(text)) => bloom.check(text.as_bytes()),
        (Layout::Binary, Value::Binary(bytes)) => bloom.check(&bytes[..]),
        // Equal floats, such as the two zeros, may have different hashes.
        _ => true,
    }))
}

/// The bounds of each page, and the row at which each starts, followed by the number of rows.
fn page_index(chunk: &ColumnChunkMetaData, source: &Source, rows: usize) -> Option<(ColumnIndexMetaData, Vec<usize>)> {
    let read = |range: Range<u64>| source.bytes(range.start, range.end.checked_sub(range.start)? as usize).ok();
    let bounds = read(chunk.column_index_range()?)?;
    let bounds = source.guard(|| decode_column_index(&bounds, chunk.column_type())).ok()?;
    let places = read(chunk.offset_index_range().filter(|_| bounds.num_pages() > 1)?)?;
    let places = source.guard(|| decode_offset_index(&places)).ok()?;
    let starts = places.page_locations().iter().map(|page| page.first_row_index as usize).chain([rows]).collect_vec();
    (starts.is_sorted() && starts.len() as u64 == bounds.num_pages() + 1).then_some((bounds, starts))
}

/// Writers have differed on what NaN does to a page's bounds, so those of floats are left out.
fn of_page(bounds: &ColumnIndexMetaData, page: usize) -> Option<Statistics> {
    use ColumnIndexMetaData::{BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY, INT32, INT64};
    let nulls = bounds.null_count(page).and_then(|nulls| nulls.try_into().ok());
    Some(match bounds {
        INT32(it) => Statistics::int32(it.min_value(page).copied(), it.max_value(page).copied(), None, nulls, false),
        INT64(it) => Statistics::int64(it.min_value(page).copied(), it.max_value(page).copied(), None, nulls, false),
        BYTE_ARRAY(it) => {
            let [min, max] = [it.min_value(page), it.max_value(page)].map(|bytes| Some(bytes?.into()));
            Statistics::byte_array(min, max, None, nulls, false)
        }
        FIXED_LEN_BYTE_ARRAY(it) => {
            let [min, max] = [it.min_value(page), it.max_value(page)].map(|bytes| Some(bytes?.to_vec().into()));
            Statistics::fixed_len_byte_array(min, max, None, nulls, false)
        }
        _ => return None,
    })
}
