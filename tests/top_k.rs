//! ORDER BY with LIMIT over wide rows, whose scan is bounded by a first pass over the key.

use crate::support::{Database, counter, ints, lines, texts};

#[test]
fn a_bounded_scan_gives_the_first_rows_of_the_sort() {
    let (database, mut rng, rows) = (Database::new(), fastrand::Rng::with_seed(1), 0..30_000);
    let mut numbers =
        |most: i64, nulls: u32| ints(rows.clone().map(|_| (rng.u32(..30_000) >= nulls).then(|| rng.i64(..most))));
    let keys = [("tied", numbers(9, 0)), ("holed", numbers(i64::MAX, 4)), ("rare", numbers(5, 29_997))];
    let words =
        ["a", "b", "c"].map(|name| (name, texts(rows.clone().map(|row| Some(format!("{name}{}", row * 77 % 9001))))));
    database.add("t", [("id", ints(rows.clone().map(Some)))].into_iter().chain(keys).chain(words).collect(), 4000);
    for key in ["tied", "holed", "rare", "a", "holed / 3"] {
        for direction in ["ASC", "DESC", "ASC NULLS FIRST", "DESC NULLS FIRST"] {
            let sorted = format!("SELECT * FROM t ORDER BY {key} {direction}, id");
            let query = database.query(&format!("{sorted} LIMIT 6"));
            assert_eq!(lines(&query), lines(&database.query(&sorted))[..6], "{key} {direction}");
            assert!(key == "rare" || counter(&query, "rows dropped by filters") > 0, "{}", query.explain());
        }
    }
}
