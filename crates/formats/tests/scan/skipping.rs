//! That the scan really avoids the work that it should, as its counters and batches show.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use parquet::file::properties::{EnabledStatistics, WriterPropertiesBuilder};
use rddql_expr::Comparison::{Eq, Gt, GtEq, Lt, NotEq};
use rddql_expr::{BATCH_ROWS, Column, Expr, Value};

use crate::support::{Query, groups_of, ints, write};

fn scattered(rows: i64, distinct: i64) -> ArrayRef {
    let mut rng = fastrand::Rng::with_seed(distinct as u64);
    ints((0..rows).map(|_| rng.i64(0..distinct)))
}

fn texts(rows: usize, distinct: usize) -> ArrayRef {
    Arc::new(StringArray::from_iter_values((0..rows).map(|row| format!("text number {}", row % distinct))))
}

fn pages_of(rows: usize) -> WriterPropertiesBuilder {
    groups_of(10_000).set_write_batch_size(rows).set_data_page_row_count_limit(rows)
}

#[test]
fn statistics_prune_row_groups_and_prove_filters() {
    let file = write(&[ints(0..10_000)], groups_of(1000));
    let scanned = Query::of(&file.table).compare(0, GtEq, 2500).compare(0, Lt, 5000).run();
    assert_eq!(scanned.len(), 2500);
    assert_eq!((scanned.count("row groups pruned"), scanned.count("filters proved by statistics")), (7, 2));

    let scanned = Query::of(&file.table).keys(0, [5, 9990]).run();
    assert_eq!((scanned.len(), scanned.count("row groups pruned")), (2, 8));

    let query = Query::of(&file.table);
    let listed = Expr::InList(Box::new(query.column(0)), [Value::Int(1500), Value::Null].into());
    assert_eq!(query.clone().filter(listed.clone()).run().count("row groups pruned"), 9);
    assert_eq!(query.clone().filter(listed.negated()).run().len(), 0);
    assert_eq!(query.clone().filter(query.column(0).null_test()).run().count("row groups pruned"), 10);
}

#[test]
fn statistics_allow_for_nan_and_null() {
    let floats = write(&[Arc::new(Float64Array::from(vec![1.0, f64::NAN, 2.0]))], groups_of(10));
    let query = Query::of(&floats.table);
    assert_eq!(query.clone().filter(query.comparison(0, Gt, Value::Float(5.0))).run().len(), 1);
    assert_eq!(query.clone().filter(query.comparison(0, Lt, Value::Float(5.0))).run().len(), 2);
    assert_eq!(query.clone().filter(query.comparison(0, Lt, Value::Float(0.0))).run().count("row groups pruned"), 1);

    let nullable = write(&[Arc::new(Int64Array::from(vec![Some(1), None]))], groups_of(10));
    assert_eq!(Query::of(&nullable.table).compare(0, Lt, 5).run().len(), 1);
}

#[test]
fn pages_and_dictionaries_that_no_row_needs_are_not_read() {
    let columns = [ints((0..10_000).map(|row| 2 * row)), texts(10_000, 10)];
    let file = write(&columns, pages_of(1000).set_statistics_enabled(EnabledStatistics::Chunk));
    let counts = |value| {
        let scanned = Query::of(&file.table).compare(0, Eq, value).run();
        (scanned.len(), ["pages read", "pages skipped", "dictionaries read"].map(|counter| scanned.count(counter)))
    };
    assert_eq!(counts(7000), (1, [11, 9, 2]));
    assert_eq!(counts(7001), (0, [10, 10, 1]));
}

#[test]
fn the_page_index_prunes_pages() {
    let names = StringArray::from_iter((0..10_000).map(|row| (row % 7 > 0).then(|| format!("{:05}", 9999 - row))));
    let flags = BooleanArray::from_iter((0..10_000).map(|row| Some(row % 3 == 0)));
    let file = write(&[ints(0..10_000), Arc::new(names), Arc::new(flags)], pages_of(1000));
    let (query, all) = (Query::of(&file.table), file.reference());
    let scanned = query.clone().compare(0, GtEq, 2500).filter(query.comparison(1, Gt, "05000".into())).run();
    assert!(scanned.rows().iter().eq(all[2500..4999].iter().filter(|row| !row[1].is_null())));
    assert_eq!((scanned.count("pages pruned"), scanned.count("rows scanned")), (7, 3000));

    let scanned = query.clone().keys(0, [5, 7990]).run();
    assert_eq!((scanned.rows(), scanned.count("rows scanned")), (vec![all[5].clone(), all[7990].clone()], 2000));
    assert_eq!(query.clone().filter(query.column(1).null_test()).run().len(), 1429);
}

#[test]
fn bloom_filters_prune_row_groups() {
    let scattered = (0..10_000).map(|row| row * 7919 % 10_000);
    let names = Arc::new(StringArray::from_iter_values(scattered.clone().map(|key| format!("key {key}"))));
    let file = write(&[ints(scattered), names], groups_of(1000).set_bloom_filter_fpp(1e-6));
    let query = Query::of(&file.table);
    let found = |condition| {
        let scanned = query.clone().filter(condition).run();
        (scanned.len(), scanned.count("row groups pruned by Bloom filters"))
    };
    let listed = Expr::InList(Box::new(query.column(0)), [Value::Int(4000), Value::Int(5000)].into());
    assert_eq!(found(query.comparison(0, Eq, Value::Int(5000))), (1, 9));
    assert_eq!(found(query.comparison(1, Eq, "key 5000".into())), (1, 9));
    assert_eq!((found(listed.clone()), found(listed.negated())), ((2, 8), (9998, 0)));
}

#[test]
fn batches_are_dense_and_keep_small_dictionaries_of_text() {
    let file = write(&[scattered(300_000, 100), texts(300_000, 10), texts(300_000, 300_000)], groups_of(300_000));
    let query = Query::of(&file.table).compare(0, Lt, 2);
    for scanned in [query.run(), query.run_on(&query.segment())] {
        let (first, full) = (&scanned.batches[0], &scanned.batches[..scanned.batches.len() - 1]);
        assert!(full.len() > 1 && full.iter().all(|batch| batch.len() >= BATCH_ROWS / 4));
        for batch in &scanned.batches {
            let [Column::Flat(_), Column::Dictionary { values, .. }, Column::Flat(_)] = batch.columns() else {
                panic!("{batch:?}");
            };
            assert!(Arc::ptr_eq(values, first.columns()[1].entries()));
        }
    }
}

#[test]
fn a_key_filter_that_rejects_little_switches_itself_off() {
    let file = write(&[scattered(100_000, 100)], groups_of(100_000));
    let weak = Query::of(&file.table).keys(0, 1..100).run();
    assert_eq!(weak.count("key filters switched off"), 1);
    assert!(weak.count("rows dropped by key filters") < 200);

    let strong = Query::of(&file.table).keys(0, 0..10).run();
    assert_eq!(strong.count("key filters switched off"), 0);
    assert!(strong.rows() == Query::of(&file.table).compare(0, Lt, 10).run().rows());
}

#[test]
fn the_filter_that_rejects_most_moves_to_the_front() {
    let file = write(&[scattered(1_000_000, 5000), scattered(1_000_000, 50)], groups_of(1_000_000));
    let scanned = Query::of(&file.table).compare(0, NotEq, 7).keys(1, [3]).run();
    // In front, the first filter would drop 200 rows; behind the other, 4.
    assert!(scanned.count("rows dropped by filters") < 100);
}

#[test]
fn a_filter_that_can_fail_stays_behind_its_guards() {
    let file = write(&[scattered(200_000, 1000)], groups_of(200_000));
    let query = Query::of(&file.table);
    let quotient = Expr::call("//", vec![Expr::bigint(1000), query.column(0)]).unwrap();
    let selective = Expr::compare(Eq, quotient, Expr::bigint(1000)).unwrap();
    let guarded = query.clone().compare(0, NotEq, 0).filter(selective.clone());
    assert!(guarded.run().rows() == query.clone().compare(0, Eq, 1).run().rows());
    assert!(query.filter(selective).try_run(1).is_err());
}

#[test]
fn segments_are_narrow_and_pruned() {
    let file = write(&[ints((0..50_000).map(|row| (1 << 40) + row)), texts(50_000, 10)], groups_of(20_000));
    let query = Query::of(&file.table);
    let segment = query.segment();
    assert_eq!(segment.rows(), 50_000);
    assert!((150_000..152_000).contains(&segment.bytes()), "{}", segment.bytes());
    assert_eq!(query.clone().compare(0, Lt, 5).run_on(&segment).count("row groups pruned"), 1);
    let absent = query.comparison(1, Eq, "zebra".into());
    assert_eq!(query.filter(absent).run_on(&segment).count("row groups pruned"), 1);
}
