//! The built-in TPC-H tables.

use std::collections::HashSet;

use rddql_expr::Comparison;
use rddql_formats::tpch_tables;

use crate::support::Query;

#[test]
fn statistics_describe_the_generated_rows() {
    for (name, table) in tpch_tables(0.005).unwrap() {
        let rows = Query::of(&table).run().rows();
        assert!(rows.len().abs_diff(table.rows() as usize) <= rows.len() / 50, "{name}");
        for (position, (column, _)) in table.columns().iter().enumerate() {
            let (known, values) = (table.statistics(position), rows.iter().map(|row| &row[position]));
            let distinct = values.clone().collect::<HashSet<_>>().len() as u64;
            assert!((distinct * 9 / 10..=distinct * 2).contains(&known.distinct.unwrap()), "{column}");
            if let (Some(min), Some(max)) = (known.min, known.max) {
                assert!(
                    values.clone().all(|value| min.compare(value).is_le() && value.compare(&max).is_le()),
                    "{column}"
                );
            }
        }
    }
}

#[test]
fn a_large_table_comes_in_parts_and_is_filtered() {
    let (_, partsupp) = tpch_tables(0.15).unwrap().into_iter().find(|(name, _)| name == "partsupp").unwrap();
    let scanned = Query::of(&partsupp).compare(0, Comparison::Gt, 14_000).compare(0, Comparison::LtEq, 16_000).run();
    assert_eq!((scanned.splits, scanned.len()), (2, 8000));
}

#[test]
fn a_bad_scale_is_refused() {
    for scale in [0.0, -1.0, 1e-9, 1e9, f64::NAN] {
        assert!(tpch_tables(scale).is_err_and(|error| error.to_string().contains("scale")));
    }
}
