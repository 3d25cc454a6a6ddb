//! What the optimizer is told of a column.

use std::sync::Arc;

use arrow::array::{Int64Array, StringArray};
use rddql_expr::{ColumnStatistics, Value};

use crate::support::{groups_of, ints, write};

#[test]
fn bounds_and_nulls_cover_all_row_groups() {
    let numbers = Int64Array::from(vec![Some(4), None, Some(-3), Some(9), None]);
    let file = write(&[Arc::new(numbers), Arc::new(StringArray::from(vec!["m", "b", "é", "c", "c"]))], groups_of(2));
    let ColumnStatistics { min, max, nulls, .. } = file.table.statistics(1);
    assert_eq!((min, max, nulls), (Some("b".into()), Some("é".into()), Some(0)));
    let ColumnStatistics { min, max, nulls, .. } = file.table.statistics(0);
    assert_eq!((min, max, nulls), (Some(Value::Int(-3)), Some(Value::Int(9)), Some(2)));
}

#[test]
fn distinct_estimates_hold_for_sparse_keys_in_any_order() {
    const ROWS: i64 = 120_000;
    let layouts = || [groups_of(20_000), groups_of(ROWS as usize).set_dictionary_page_size_limit(80_000)];
    for distinct in [7, 2000, 30_000, ROWS] {
        let sorted: Vec<i64> = (0..ROWS).map(|row| row * distinct / ROWS * 1_000_003).collect();
        let mut shuffled = sorted.clone();
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
        for layout in layouts() {
            let file = write(&[ints(sorted.clone()), ints(shuffled.clone())], layout);
            for column in 0..2 {
                let estimate = file.table.statistics(column).distinct.unwrap() as i64;
                assert!((distinct / 2..=distinct * 2).contains(&estimate), "{estimate} for {distinct} in {column}");
            }
        }
    }
}
