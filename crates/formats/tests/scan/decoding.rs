//! Our decoder and cached segments against the `parquet` crate's reader, on random files with random filters.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::Int32Type;
use fastrand::Rng;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterPropertiesBuilder, WriterVersion};
use rddql_expr::{BATCH_ROWS, Comparison, Value};

use crate::support::{Query, groups_of, ints, write};

/// The kinds of column that we decode ourselves come before this one.
const FIRST_FALLBACK_KIND: usize = 12;
const KINDS: usize = 16;

/// Random integers, with runs, NULLs and repeats in proportions that are random too.
fn random_seeds(rng: &mut Rng, rows: usize) -> Vec<Option<i64>> {
    let distinct = 1 << rng.u32(0..20);
    let (nulls, repeats) = (rng.choice([0.0, 0.0, 0.001, 0.3, 0.99, 1.0]), rng.choice([0.0, 0.0, 0.8, 0.995]));
    let (mut last, mut next) = (Some(0), rng.fork());
    let seeds = (0..rows).map(|_| {
        if Some(next.f64()) >= repeats {
            last = (Some(next.f64()) >= nulls).then(|| next.i64(0..distinct) - distinct / 2);
        }
        last
    });
    seeds.collect()
}

pub fn random_column(rng: &mut Rng, kind: usize, rows: usize) -> ArrayRef {
    let seeds = random_seeds(rng, rows);
    macro_rules! array {
        ($array:ty, $value:expr) => {
            seeds.iter().map(|seed| seed.map($value)).collect::<$array>()
        };
    }
    let longest = rng.choice([3, 30, 300]).unwrap();
    let text =
        |seed: i64| format!("{seed}é").chars().cycle().take(seed.unsigned_abs() as usize % longest).collect::<String>();
    let decimal = |precision: u8| {
        let step = 10i128.pow(u32::from(precision) - 6);
        Arc::new(
            array!(Decimal128Array, |seed| i128::from(seed) * step).with_precision_and_scale(precision, 2).unwrap(),
        )
    };
    match kind {
        0 => Arc::new(array!(Int32Array, |seed| seed as i32)),
        1 => Arc::new(array!(Int64Array, |seed| seed)),
        2 => Arc::new(array!(Int64Array, |seed| seed.wrapping_mul(0x1234_5678_9abc_def1))),
        3 => Arc::new(array!(Date32Array, |seed| seed as i32)),
        4 => Arc::new(array!(TimestampMicrosecondArray, |seed| seed << 20)),
        5 => Arc::new(array!(Float64Array, |seed| if seed == 3 { f64::NAN } else { seed as f64 / 3.0 })),
        6 => Arc::new(array!(Float32Array, |seed| seed as f32 / 4.0)),
        7 => decimal(rng.u8(7..=18)),
        8 => decimal(rng.u8(19..=38)),
        9 | 10 => Arc::new(array!(StringArray, text)),
        11 => Arc::new(array!(BinaryArray, |seed| seed.to_le_bytes().repeat(seed as usize % 3))),
        12 => Arc::new(array!(BooleanArray, |seed| seed % 2 == 0)),
        13 => Arc::new(array!(UInt32Array, |seed| seed as u32)),
        14 => Arc::new(array!(TimestampMillisecondArray, |seed| seed)),
        _ => {
            let list = |seed: i64| vec![Some(seed as i32); seed as usize % 3];
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(seeds.iter().map(|seed| seed.map(list))))
        }
    }
}

/// Settings under which we decode flat columns ourselves.
pub fn random_properties(rng: &mut Rng) -> WriterPropertiesBuilder {
    let codecs = [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::ZSTD(Default::default())];
    groups_of(rng.choice([900, 7000, 100_000]).unwrap())
        .set_compression(rng.choice(codecs).unwrap())
        .set_writer_version(rng.choice([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]).unwrap())
        .set_encoding(Encoding::PLAIN)
        .set_dictionary_enabled(rng.u8(..4) > 0)
        .set_dictionary_page_size_limit(1 << rng.u32(8..21))
        .set_write_batch_size(rng.usize(20..1000))
        .set_data_page_row_count_limit(1 << rng.u32(6..16))
        .set_write_page_header_statistics(rng.bool())
        .set_statistics_truncate_length(rng.choice([None, Some(2), Some(64)]).unwrap())
}

/// Checks scans of a file and of a segment, and returns how many chunks went through the fallback.
fn check(rng: &mut Rng, kinds: &[usize], properties: WriterPropertiesBuilder) -> u64 {
    let rows = rng.usize(1..12_000);
    let mut columns = vec![ints((0..rows).map(|_| rng.i64(0..1000)))];
    columns.extend(kinds.iter().map(|&kind| random_column(rng, kind, rows)));
    let file = write(&columns, properties);
    let (all, segment) = (file.reference(), Query::of(&file.table).segment());
    let mut fallbacks = 0;
    for limit in [1000, 900, 200, 30, 1] {
        let mut query = Query::of(&file.table).compare(0, Comparison::Lt, limit);
        let mut expected: Vec<_> = all.iter().filter(|row| row[0].as_int() < Some(limit)).cloned().collect();
        for _ in 0..rng.usize(..3) {
            let column = rng.usize(1..columns.len());
            let (op, keeps): (_, fn(_) -> bool) = match rng.u8(..4) {
                0 => (Comparison::Eq, std::cmp::Ordering::is_eq),
                1 => (Comparison::NotEq, std::cmp::Ordering::is_ne),
                2 => (Comparison::LtEq, std::cmp::Ordering::is_le),
                _ => (Comparison::Gt, std::cmp::Ordering::is_gt),
            };
            let value = &all[rng.usize(..rows)][column];
            if !matches!(value, Value::Null | Value::Nested(_)) {
                query = query.clone().filter(query.comparison(column, op, value.clone()));
                expected.retain(|row| !row[column].is_null() && keeps(row[column].compare(value)));
            }
        }
        for scanned in [query.run(), query.run_on(&segment)] {
            assert!(scanned.rows() == expected, "kinds {kinds:?}, limit {limit}");
            assert!(scanned.batches.iter().all(|batch| (1..=BATCH_ROWS).contains(&batch.len())));
            fallbacks += scanned.count("chunks read through Arrow");
        }
    }
    fallbacks
}

#[test]
fn flat_columns_read_as_the_parquet_crate_reads_them() {
    for seed in 0..96 {
        let mut rng = Rng::with_seed(seed);
        let kinds = [seed as usize % FIRST_FALLBACK_KIND, rng.usize(..FIRST_FALLBACK_KIND)];
        let properties = random_properties(&mut rng);
        assert_eq!(check(&mut rng, &kinds, properties), 0, "seed {seed}");
    }
}

#[test]
fn other_types_go_through_the_fallback() {
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let kinds = [FIRST_FALLBACK_KIND + seed as usize % (KINDS - FIRST_FALLBACK_KIND), rng.usize(..KINDS)];
        let properties = random_properties(&mut rng);
        assert!(check(&mut rng, &kinds, properties) > 0, "seed {seed}");
    }
}

#[test]
fn other_codecs_and_encodings_go_through_the_fallback() {
    let mut rng = Rng::with_seed(1);
    let delta = groups_of(5000).set_writer_version(WriterVersion::PARQUET_2_0).set_dictionary_enabled(false);
    assert!(check(&mut rng, &[1, 9], delta) > 0);
    assert!(check(&mut rng, &[5, 9], groups_of(5000).set_compression(Compression::LZ4_RAW)) > 0);
}

#[test]
fn a_large_row_group_is_shared_among_threads() {
    let mut rng = Rng::with_seed(2);
    let rows = 200_000;
    let columns = [ints(0..rows as i64), random_column(&mut rng, 9, rows), random_column(&mut rng, 12, rows)];
    let file = write(&columns, groups_of(rows).set_data_page_row_count_limit(30_001));
    let scanned = Query::of(&file.table).try_run(8).unwrap();
    assert_eq!(scanned.splits, 3);
    assert!(scanned.rows() == file.reference());
}

#[test]
fn a_table_without_rows_has_its_columns() {
    let file = write(&[ints([])], groups_of(10));
    let query = Query::of(&file.table);
    assert_eq!((file.table.columns().len(), file.table.rows()), (1, 0));
    assert_eq!((query.run().len(), query.run_on(&query.segment()).len()), (0, 0));
}
