//! A footer's statistics, reduced to what can be relied on.
//!
//! A truncated bound is still a bound. But old writers ordered bytes as signed, and every writer leaves NaN out,
//! though to us it is the greatest float.

use parquet::basic::ColumnOrder;
use parquet::file::statistics::{Statistics, ValueStatistics};
use rddql_expr::{ColumnStatistics, Value};

use super::file::{Leaf, ParquetFile};
use super::plain::Layout;

pub(super) fn of_chunk(file: &ParquetFile, group: usize, column: usize) -> ColumnStatistics {
    let Some(leaf) = file.leaves[column] else { return ColumnStatistics::default() };
    known(file, leaf, file.chunk(group, leaf).statistics())
}

/// What the statistics of a chunk or a page are good for.
pub(super) fn known(file: &ParquetFile, leaf: Leaf, stored: Option<&Statistics>) -> ColumnStatistics {
    let is_ordered = file.metadata.metadata().file_metadata().column_order(leaf.index) != ColumnOrder::UNKNOWN;
    let (min, max) = match (stored, leaf.layout) {
        (Some(stored), Some(layout)) if is_ordered => bounds(stored, layout),
        _ => (None, None),
    };
    let (min, max) = match (min, max) {
        (Some(min), Some(max)) if min.compare(&max).is_gt() => (None, None),
        sound => sound,
    };
    let is_required = file.metadata.parquet_schema().columns()[leaf.index].max_def_level() == 0;
    let nulls = if is_required { Some(0) } else { stored.and_then(Statistics::null_count_opt) };
    ColumnStatistics { min, max, nulls, distinct: None }
}

fn bounds(stored: &Statistics, layout: Layout) -> (Option<Value>, Option<Value>) {
    fn both<T>(stored: &ValueStatistics<T>, value: impl Fn(&T) -> Option<Value>) -> (Option<Value>, Option<Value>) {
        (stored.min_opt().and_then(&value), stored.max_opt().and_then(&value))
    }
    let float = |value: f64| (!value.is_nan()).then_some(Value::Float(value));
    let below_nan = |(min, max): (Option<Value>, Option<Value>)| match (min, max) {
        (Some(min), Some(max)) => (Some(min), (stored.nan_count_opt() == Some(0)).then_some(max)),
        // A writer that let NaN into one bound compared with it for the other too.
        _ => (None, None),
    };
    match (stored, layout) {
        (Statistics::Int32(ints), _) => both(ints, |&value| Some(Value::Int(value.into()))),
        (Statistics::Int64(ints), _) => both(ints, |&value| Some(Value::Int(value.into()))),
        (Statistics::Float(floats), _) => below_nan(both(floats, |&value| float(value.into()))),
        (Statistics::Double(floats), _) => below_nan(both(floats, |&value| float(value))),
        _ if stored.is_min_max_deprecated() => (None, None),
        (Statistics::ByteArray(texts), Layout::Text) => {
            both(texts, |bytes| Some(str::from_utf8(bytes.data()).ok()?.into()))
        }
        (Statistics::ByteArray(blobs), Layout::Binary) => both(blobs, |bytes| Some(Value::Binary(bytes.data().into()))),
        (Statistics::FixedLenByteArray(decimals), Layout::BigEndian(width)) => both(decimals, |bytes| {
            let (&first, rest) = bytes.data().split_first().filter(|_| bytes.len() == width)?;
            Some(Value::Int(rest.iter().fold(i128::from(first as i8), |value, &byte| value << 8 | i128::from(byte))))
        }),
        _ => (None, None),
    }
}

/// The statistics of a column, from the number of rows and the statistics of each of its chunks.
pub(super) fn merge(chunks: &[(usize, ColumnStatistics)]) -> ColumnStatistics {
    let with_values =
        || chunks.iter().filter(|(rows, chunk)| chunk.nulls != Some(*rows as u64)).map(|(_, chunk)| chunk);
    let all = |bound: fn(&ColumnStatistics) -> Option<&Value>| with_values().map(bound).collect::<Option<Vec<_>>>();
    ColumnStatistics {
        min: all(|chunk| chunk.min.as_ref()).and_then(|all| all.into_iter().min_by(|a, b| a.compare(b))).cloned(),
        max: all(|chunk| chunk.max.as_ref()).and_then(|all| all.into_iter().max_by(|a, b| a.compare(b))).cloned(),
        nulls: chunks.iter().try_fold(0u64, |nulls, (_, chunk)| nulls.checked_add(chunk.nulls?)),
        distinct: None,
    }
}
