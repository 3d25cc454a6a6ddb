//! Small tables with NULLs, many duplicates, and the extremes of each type.

use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use rddql::arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int32Array, Int64Array, RecordBatch,
    StringArray,
};

use super::expr::Kind;
use crate::support::write_parquet;

pub const TABLES: [&str; 3] = ["t0", "t1", "t2"];

/// Every table has these columns.
pub const COLUMNS: [(&str, Kind); 8] = [
    ("k", Kind::Integer),
    ("i", Kind::Integer),
    ("b", Kind::Integer),
    ("m", Kind::Decimal),
    ("f", Kind::Float),
    ("s", Kind::Text),
    ("d", Kind::Date),
    ("p", Kind::Boolean),
];

/// The floats have few bits, so that their sums do not depend on the order of the rows.
pub fn write(folder: &Path, seed: u64, group_rows: usize) {
    let random = &mut Rng::with_seed(seed);
    for table in TABLES {
        let rows = if random.u8(..12) == 0 { random.usize(..2) } else { random.usize(4..24) };
        let texts =
            ["", "a", "ab", "b", "B", "é", "a%", "a text that is too long for a view", "a text that is too long"];
        let floats = [0.0, -0.0, 1.0, 1.5, -2.5, 3.0, 1024.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
        let cents = Decimal128Array::from(draw(random, rows, &[0, 100, 150, -250, 1, 300, 999_999_999, -999_999_999]));
        let columns: [ArrayRef; 8] = [
            Arc::new(Int32Array::from(draw(random, rows, &[0, 1, 2, 3, 4]))),
            Arc::new(Int32Array::from(draw(random, rows, &[-3, -1, 0, 1, 2, 3, 7, 100, i32::MAX, i32::MIN]))),
            Arc::new(Int64Array::from(draw(random, rows, &[-1, 0, 1, 2, 3, 5, (1 << 32) + 1, i64::MAX, i64::MIN]))),
            Arc::new(cents.with_precision_and_scale(9, 2).unwrap()),
            Arc::new(Float64Array::from(draw(random, rows, &floats))),
            Arc::new(StringArray::from(draw(random, rows, &texts))),
            Arc::new(Date32Array::from(draw(random, rows, &[-1, 0, 19_781, 19_782, 19_783, 19_813, 2_900_000]))),
            Arc::new(BooleanArray::from(draw(random, rows, &[true, false]))),
        ];
        let batch = RecordBatch::try_from_iter(COLUMNS.iter().map(|(name, _)| name).zip(columns)).unwrap();
        write_parquet(&folder.join(format!("{table}.parquet")), &[batch], group_rows.min(rows.max(1)));
    }
}

/// Some columns have no NULL and some are sorted, since plans and scans make use of both.
fn draw<T: Copy>(random: &mut Rng, rows: usize, values: &[T]) -> Vec<Option<T>> {
    let null_chance = random.choice([0.0, 0.1, 0.2, 0.5]).unwrap();
    let mut picks: Vec<_> =
        (0..rows).map(|_| (random.f64() >= null_chance).then(|| random.usize(..values.len()))).collect();
    if random.u8(..4) == 0 {
        picks.sort();
    }
    picks.into_iter().map(|pick| Some(values[pick?])).collect()
}
