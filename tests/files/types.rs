//! The types that values give a column, wherever in the file they stand.

use super::{LATE, MANY, many};
use crate::support::Database;

/// Some cells, their type, and their values.
const COLUMNS: &[(&[&str], &str, &[&str])] = &[
    (&["1", "-9223372036854775808"], "BIGINT", &["1", "-9223372036854775808"]),
    (&["1", "9223372036854775808"], "HUGEINT", &["1", "9223372036854775808"]),
    (&["1", "1234567890123456789012345678901234567890"], "VARCHAR", &["1", "1234567890123456789012345678901234567890"]),
    (&["1", "2.25"], "DOUBLE", &["1.0", "2.25"]),
    (&["1.5", "0.30000000000000004"], "DOUBLE", &["1.5", "0.30000000000000004"]),
    (&["1.5", "-Infinity"], "DOUBLE", &["1.5", "-inf"]),
    (&["1.5", "9007199254740993"], "DECIMAL(38,1)", &["1.5", "9007199254740993.0"]),
    (&["1.5", "99999999999999.99"], "DECIMAL(38,2)", &["1.50", "99999999999999.99"]),
    (&["1", "007"], "VARCHAR", &["1", "007"]),
    (&["1", "+4930123"], "VARCHAR", &["1", "+4930123"]),
    (&["1", "555 123 456"], "VARCHAR", &["1", "555 123 456"]),
    (&["1", "192.168.100.200"], "VARCHAR", &["1", "192.168.100.200"]),
    (&["1", "1e999"], "VARCHAR", &["1", "1e999"]),
    (&["1", "1,234"], "VARCHAR", &["1", "1,234"]),
    (&["1,234", "1,234,567"], "BIGINT", &["1234", "1234567"]),
    (&["1,234", "1,234.5"], "DOUBLE", &["1234.0", "1234.5"]),
    (&["1,234", "2,5"], "DOUBLE", &["1.234", "2.5"]),
    (&["1.234", "1.234,5"], "DOUBLE", &["1234.0", "1234.5"]),
    (&["1", "1\u{a0}234,5"], "DOUBLE", &["1.0", "1234.5"]),
    (&["TRUE", "false"], "BOOLEAN", &["true", "false"]),
    (&["", "5"], "BIGINT", &["NULL", "5"]),
    (&["2024-01-31", "3 Feb 2024"], "DATE", &["2024-01-31", "2024-02-03"]),
    (&["2024-01-31", "2024-02-30"], "VARCHAR", &["2024-01-31", "2024-02-30"]),
    (&["03/04/2024", "25/4/2024"], "DATE", &["2024-04-03", "2024-04-25"]),
    (&["03/04/2024", "4/25/2024 1:30 PM"], "TIMESTAMP", &["2024-03-04 00:00:00", "2024-04-25 13:30:00"]),
    (&["25/04/2024", "04/25/2024"], "VARCHAR", &["25/04/2024", "04/25/2024"]),
    (
        &["2024-01-31T10:00:00Z", "2024-01-31 10:00+02:00"],
        "TIMESTAMPTZ",
        &["2024-01-31 10:00:00+00", "2024-01-31 08:00:00+00"],
    ),
    (&["2024-01-31T10:00:00Z", "2024-01-31 10:00:00"], "VARCHAR", &["2024-01-31T10:00:00Z", "2024-01-31 10:00:00"]),
    (
        &["2024-01-31 10:00:00", "2024-01-31 10:00:00.123456789"],
        "TIMESTAMP_NS",
        &["2024-01-31 10:00:00", "2024-01-31 10:00:00.123456789"],
    ),
    (&["10:30:00", "9:05:01.5"], "TIME", &["10:30:00", "09:05:01.5"]),
];

#[test]
fn a_late_value_counts_as_much_as_an_early_one() {
    let db = Database::new();
    // Long rows make a file that is larger than its sample quick to read.
    for rows in [2, 3000] {
        let names: Vec<_> = (0..COLUMNS.len()).map(|column| format!("c{column}")).collect();
        let row = |which: usize| {
            COLUMNS.iter().map(|(cells, ..)| format!("\"{}\"", cells[which])).collect::<Vec<_>>().join(",") + "\n"
        };
        db.put("a.csv", format!("{}\n{}{}", names.join(","), row(0).repeat(rows - 1), row(1)));
        for (name, (cells, ty, values)) in names.iter().zip(COLUMNS) {
            let table = db.table(&format!("SELECT {name} FROM '@a.csv'"));
            assert_eq!(table[0], format!("{name} {ty}"), "{cells:?}");
            assert_eq!([&table[1], &table[rows]], **values, "{cells:?}");
        }
    }
}

#[test]
fn every_way_to_run_a_statement_sees_the_late_value() {
    let db = Database::new();
    db.put("a.csv", many("n,x\n", |row| format!("{row},{}", if row == LATE { "0.5" } else { "1" })));
    let total = format!("{}.5", MANY - 1);
    assert_eq!(db.rows("SELECT sum(x) FROM '@a.csv'"), [&*total]);
    assert_eq!(db.rows("SELECT column_type FROM (DESCRIBE '@a.csv')"), ["BIGINT", "DOUBLE"]);
    assert_eq!(
        db.query(&db.placed("SELECT x FROM '@a.csv'")).collect().unwrap()[0].schema().field(0).data_type().to_string(),
        "Float64"
    );
    assert!(db.rows("EXPLAIN ANALYZE SELECT sum(x) FROM '@a.csv'").concat().contains("bytes read"));
    db.session.register_path("a", db.folder.path().join("a.csv")).unwrap();
    for (make, table) in [
        ("CREATE TABLE t AS FROM a", "t"),
        ("COPY a TO '@a.parquet'", "'@a.parquet'"),
        ("CREATE TABLE u AS FROM a LIMIT 0; INSERT INTO u FROM a", "u"),
        ("CACHE TABLE a", "a"),
    ] {
        make.split(';').for_each(|sql| _ = db.rows(sql));
        assert_eq!(db.rows(&format!("SELECT sum(x) FROM {table}")), [&*total], "{make}");
    }
}

#[test]
fn a_result_too_large_to_hold_is_verified_before_it_streams() {
    let db = Database::new();
    db.put("a.csv", many("n,x\n", |row| format!("{row},{}", if row == LATE { "x" } else { "1" })));
    let query = db.query(&db.placed("SELECT x, repeat(n::VARCHAR, 400) FROM '@a.csv'"));
    assert_eq!(query.columns()[0].1, rddql::Type::Text);
    assert_eq!(query.stream().unwrap().map(|batch| batch.unwrap().num_rows()).sum::<usize>(), MANY);
}

#[test]
fn an_aggregate_reads_the_file_once() {
    let db = Database::new();
    let text = many("n,x\n", |row| format!("{row},{}", if row == LATE { "x" } else { "1" }));
    db.put("a.csv", &text);
    let query = db.query(&db.placed("SELECT max(n) FROM '@a.csv'"));
    assert_eq!(crate::support::lines(&query), [(MANY - 1).to_string()]);
    assert_eq!(crate::support::counter(&query, "bytes read") as usize, text.len() - "n,x\n".len());
}

#[test]
fn what_stays_text_is_explained() {
    let db = Database::new();
    db.put("a.csv", many("n,amount\n", |row| format!("{row},{}", if row == LATE { "n/a" } else { "1.5" })));
    db.fails("SELECT sum(amount) FROM '@a.csv'", &["\"amount\"", "'n/a'", &format!("line {}", LATE + 2), "nullstr"]);
    assert_eq!(db.rows("SELECT count(amount) FROM read_csv('@a.csv', nullstr = 'n/a')"), [(MANY - 1).to_string()]);

    db.put("b.csv", "n;due;size\n1;03/04/2024;1.234\n");
    assert_eq!(db.rows("SELECT n FROM '@b.csv'"), ["1"]);
    db.warns(&[]);
    assert_eq!(db.rows("FROM '@b.csv'"), ["1|03/04/2024|1.234"]);
    db.warns(&["\"due\"", "dateformat", "\"size\"", "decimal_separator"]);
    db.fails("FROM read_csv('@b.csv', types = {'due': 'DATE'})", &["03/04/2024", "dateformat"]);
    db.warns(&["\"size\""]);
    assert_eq!(
        db.rows("FROM read_csv('@b.csv', dateformat = '%d/%m/%Y', decimal_separator = '.')"),
        ["1|2024-04-03|1.234"]
    );
    db.warns(&[]);
}

#[test]
fn amounts_with_a_unit_are_named_when_they_are_used_as_numbers() {
    let db = Database::new();
    db.put("a.csv", "item,price\nbolt,\"$1,200.50\"\nnut,$3.00\n");
    db.fails("SELECT item, sum(price) FROM '@a.csv' GROUP BY 1", &["\"price\"", "'$1,200.50'", "replace"]);
}
