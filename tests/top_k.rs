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

#[test]
fn statistics_spare_the_row_groups_that_come_later() {
    let (database, mut rng, rows) = (Database::new(), fastrand::Rng::with_seed(2), 0..30_000);
    let scattered = ints(rows.clone().map(|row| (row % 9000 > 0).then(|| rng.i64(..))));
    let words = texts(rows.clone().map(|row| Some(format!("word {}", row * 7919 % 30_011))));
    database.add("t", vec![("id", ints(rows.map(Some))), ("scattered", scattered), ("word", words)], 500);
    for key in ["id", "scattered", "word"] {
        for direction in ["ASC", "DESC", "DESC NULLS FIRST"] {
            // The second filter leaves too few rows before the guess.
            for (filter, is_spared) in [("true", true), (&format!("hash({key}) % 2000 = 0"), false)] {
                let sorted = format!("SELECT {key} FROM t WHERE {filter} ORDER BY 1 {direction}");
                let query = database.query(&format!("{sorted} LIMIT 5"));
                assert_eq!(lines(&query), lines(&database.query(&sorted))[..5], "{sorted}");
                assert!(!is_spared || counter(&query, "rows scanned") < 12_000, "{}", query.explain());
            }
        }
    }
}
