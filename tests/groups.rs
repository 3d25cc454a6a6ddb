//! GROUP BY against a `BTreeMap`, on keys that lead to each way of finding groups.

use std::collections::BTreeMap;

use rddql::Session;

use crate::support::{Database, counter, ints, lines, sorted, text, texts};

/// Groups by `keys` as integers, as text, and as both. The integers must be found by `method`.
fn check(keys: Vec<Option<i64>>, group_rows: usize, method: &str) {
    let mut rng = fastrand::Rng::with_seed(3);
    let values: Vec<Option<i64>> =
        keys.iter().map(|_| (rng.u8(..10) > 0).then(|| rng.i64(..) >> rng.u8(..64))).collect();
    let mut groups = BTreeMap::<Option<i64>, (usize, Vec<i64>)>::new();
    for (key, value) in keys.iter().zip(&values) {
        let group = groups.entry(*key).or_default();
        group.0 += 1;
        group.1.extend(value);
    }
    let line = |(key, (rows, values)): (&Option<i64>, &(usize, Vec<i64>))| {
        let sum = values.iter().copied().map(i128::from).reduce(|a, b| a + b);
        let least_even = values.iter().filter(|value| *value % 2 == 0).min();
        format!("{}|{rows}|{}|{}|{}", text(*key), values.len(), text(sum), text(least_even))
    };
    let expected = sorted(groups.iter().map(line).collect());

    // Several threads would each take a part of a lone row group.
    let database = Database::with(Session::builder().threads(if group_rows == keys.len() { 1 } else { 3 }));
    let words = texts(keys.iter().map(|key| key.map(|key| key.to_string())));
    database.add("t", vec![("number", ints(keys)), ("word", words), ("v", ints(values))], group_rows);
    for (shown, by) in [("number", "number"), ("word", "word"), ("number", "word, number")] {
        let aggregates = "count(*), count(v), sum(v), min(v) FILTER (WHERE v % 2 = 0)";
        let query = database.query(&format!("SELECT {shown}, {aggregates} FROM t GROUP BY {by}"));
        assert!(sorted(lines(&query)) == expected, "by {by}");
        assert!(by != "number" || counter(&query, method) > 0, "{:?}", query.stages());
    }
}

fn random(len: usize, mut key: impl FnMut(&mut fastrand::Rng) -> i64) -> Vec<Option<i64>> {
    let mut rng = fastrand::Rng::with_seed(5);
    (0..len).map(|_| (rng.u8(..200) > 0).then(|| key(&mut rng))).collect()
}

#[test]
fn a_few_keys() {
    check(random(20_000, |rng| rng.i64(-2..3)), 3000, "rows grouped by array");
}

#[test]
fn dense_keys_whose_range_grows() {
    let mut bound = 1;
    let widening = |rng: &mut fastrand::Rng| {
        bound += 1;
        rng.i64(-bound / 3..bound / 2)
    };
    check(random(60_000, widening), 9000, "rows grouped by array");
}

#[test]
fn evenly_spaced_keys() {
    check(random(30_000, |rng| rng.i64(-10_000..10_000) * 3_600_000_000), 9000, "rows grouped by array");
}

#[test]
fn sparse_keys() {
    check(random(60_000, |rng| rng.i64(-10_000..10_000).pow(3) << 15), 9000, "rows grouped by hash");
}

#[test]
fn the_extremes() {
    check(random(5000, |rng| [i64::MIN, i64::MAX, 0][rng.usize(..3)]), 700, "rows grouped by hash");
}

#[test]
fn ascending_keys_that_straddle_row_groups() {
    check((0..70_000).map(|row| Some(row / 3 * 1000)).collect(), 5000, "rows grouped in order");
}

#[test]
fn ascending_keys_that_start_over() {
    check((0..70_000).map(|row| Some(row % 15_000)).collect(), 10_000, "rows grouped in order");
}

#[test]
fn keys_that_hardly_repeat() {
    check(random(160_000, |rng| rng.i64(0..20_000_000) << 20), 160_000, "rows left to the reducers");
}

#[test]
fn the_best_few_of_large_groups_equal_the_ends_of_their_sorted_lists() {
    let best = "max(n, 3), min('a long text ' || n, 2), arg_min(-n, n, 4)";
    let ends = "list(n ORDER BY n DESC)[:3], list_sort(list('a long text ' || n))[:2], list(-n ORDER BY n)[:4]";
    let rows = "FROM (SELECT range % 5 AS g, range * 7919 % 30011 AS n FROM range(50000)) GROUP BY g ORDER BY g";
    let database = Database::new();
    let [found, expected] = [best, ends].map(|calls| lines(&database.query(&format!("SELECT {calls} {rows}"))));
    assert_eq!(found, expected);
}
