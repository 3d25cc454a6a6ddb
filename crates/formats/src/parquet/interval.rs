//! Parquet's `INTERVAL`: unsigned months, days and milliseconds. The `parquet` crate keeps only some of the three.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, FixedSizeBinaryBuilder, IntervalMonthDayNanoArray};
use arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalMonthDayNanoType};
use rddql_expr::{Error, Result};

const WIDTH: i32 = 12;
const NANOS_PER_MILLI: i64 = 1_000_000;

/// The type under which the crate passes the bytes through.
pub(crate) const STORED: DataType = DataType::FixedSizeBinary(WIDTH);

/// Intervals as Parquet stores them, and any other array as it is.
pub(crate) fn to_stored(array: &ArrayRef) -> Result<ArrayRef> {
    let Some(intervals) = array.as_primitive_opt::<IntervalMonthDayNanoType>() else { return Ok(array.clone()) };
    let mut stored = FixedSizeBinaryBuilder::with_capacity(array.len(), WIDTH);
    for interval in intervals {
        let Some(interval) = interval else {
            stored.append_null();
            continue;
        };
        let parts = [interval.months.into(), interval.days.into(), interval.nanoseconds / NANOS_PER_MILLI];
        if interval.nanoseconds % NANOS_PER_MILLI != 0 || parts.iter().any(|&part| u32::try_from(part).is_err()) {
            return Err(Error::data(
                "Parquet holds no interval that is negative, finer than a millisecond or over 1,193 hours: cast it to VARCHAR",
            ));
        }
        stored.append_value(parts.map(|part| (part as u32).to_le_bytes()).as_flattened())?;
    }
    Ok(Arc::new(stored.finish()))
}

/// The intervals that an array of [`STORED`] holds.
pub(super) fn from_stored(array: &ArrayRef) -> Result<ArrayRef> {
    let interval = |bytes: &[u8]| {
        let [months, days, millis] = bytemuck::pod_read_unaligned::<[u32; 3]>(bytes).map(u32::from_le);
        let [months, days] =
            [months, days].map(|part| i32::try_from(part).map_err(|_| Error::data("an interval is too long")));
        Ok(IntervalMonthDayNano::new(months?, days?, i64::from(millis) * NANOS_PER_MILLI))
    };
    let intervals = array.as_fixed_size_binary().iter().map(|bytes| bytes.map(interval).transpose());
    Ok(Arc::new(intervals.collect::<Result<IntervalMonthDayNanoArray>>()?))
}
