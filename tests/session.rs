//! The library's surface: Arrow results, order, settings and typed errors.

use rddql::arrow::array::AsArray;
use rddql::arrow::datatypes::{DataType, Decimal128Type};
use rddql::{Error, Position};

use crate::support::{Database, ints, lines, texts};

fn numbers(len: i64) -> Database {
    let (database, scrambled) = (Database::new(), (0..len).map(move |n| (n % 97 > 0).then_some(n * 7919 % 1000)));
    let words = texts(scrambled.clone().map(|n| Some(format!("a fairly long word {:03}", n?))));
    database.add("t", vec![("n", ints((0..len).map(Some))), ("scrambled", ints(scrambled)), ("word", words)], 5000);
    database
}

#[test]
fn batches_have_the_declared_schema() {
    let database = numbers(3);
    let query = database.query("SELECT n * 1.50 AS price, DATE '2024-02-29' AS day, word FROM t");
    let batches = query.collect().unwrap();
    let types: Vec<&DataType> = batches[0].columns().iter().map(|column| column.data_type()).collect();
    assert_eq!(types, [&DataType::Decimal128(22, 2), &DataType::Date32, &DataType::Utf8View]);
    assert_eq!(batches[0].schema(), query.schema());
    assert_eq!(batches[0].column(0).as_primitive::<Decimal128Type>().values(), &[0, 150, 300]);
}

#[test]
fn a_scan_keeps_its_order_through_filter_and_limit() {
    let expected: Vec<String> =
        (0..40_000).filter(|n| n % 3 == 0).skip(1500).take(9000).map(|n| n.to_string()).collect();
    assert_eq!(lines(&numbers(40_000).query("SELECT n FROM t WHERE n % 3 = 0 LIMIT 9000 OFFSET 1500")), expected);
}

#[test]
fn sorts_put_nulls_last_in_either_direction() {
    let database = numbers(50_000);
    let mut expected: Vec<i64> = (0..50_000).collect();
    expected.sort_by_key(|n| if n % 97 == 0 { 1 } else { -(n * 7919 % 1000) });
    let expected: Vec<String> = expected.iter().map(i64::to_string).collect();
    for key in ["scrambled", "word", "scrambled / 3"] {
        assert!(lines(&database.query(&format!("SELECT n FROM t ORDER BY {key} DESC, n"))) == expected, "{key}");
        assert_eq!(lines(&database.query(&format!("SELECT n FROM t ORDER BY {key} DESC, n LIMIT 70"))), expected[..70]);
    }
}

#[test]
fn errors_say_whose_fault_they_are() {
    let database = numbers(10);
    let failure = |sql| database.session.sql(sql).and_then(|query| query.collect()).unwrap_err();

    let misspelt = failure("SELECT n,\n  wrod FROM t");
    assert_eq!(misspelt.span().map(|span| span.start), Some(Position { line: 2, column: 3 }));
    assert_eq!(
        (misspelt.to_string().as_str(), misspelt.hint()),
        ("unknown column \"wrod\"", Some("did you mean \"word\"?"))
    );

    assert!(matches!(failure("SELECT 1 / n FROM t"), Error::Data(message) if message == "division by zero"));
    assert!(matches!(failure("SET join_strategy = sideways"), Error::Invalid { .. }));
    assert!(matches!(failure("GRANT ALL ON t TO x"), Error::Unsupported { .. }));

    std::fs::write(database.folder.path().join("t.parquet"), "not Parquet").unwrap();
    assert!(matches!(failure("SELECT * FROM t"), Error::File { .. }));
}

#[test]
fn a_cancelled_query_stops() {
    let query = numbers(10).query("SELECT count(*) FROM t a, t b");
    query.cancellation().cancel();
    assert!(matches!(query.collect(), Err(Error::Cancelled)));
}

#[test]
fn a_cached_table_no_longer_reads_its_file() {
    let database = numbers(10);
    database.query("CACHE TABLE t");
    std::fs::remove_file(database.folder.path().join("t.parquet")).unwrap();
    assert_eq!(lines(&database.query("SELECT sum(n), max(n) FROM t WHERE n > 5")), ["30|9"]);
    database.query("UNCACHE TABLE t");
    assert!(database.session.sql("SELECT * FROM t").is_err());
}
