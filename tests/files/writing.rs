//! `COPY`: what is written reads back the same, and appears whole or not at all.

use std::fs;

use fastrand::Rng;
use rddql::Session;
use rddql::rdd::Faults;

use crate::support::{Database, sorted};

/// Columns whose types the text formats can tell from their values.
const INFERABLE: &str = "n, maybe(hash(n)::HUGEINT // 4 - 2e18::BIGINT)::BIGINT AS i, maybe(hash(n + 1) / 7e9 * pow(10, n % 40 - 30)) AS f, \
    maybe(n % 3 = 0) AS b, maybe(DATE '1900-01-01' + (n * 37 % 90000)::INT) AS d, \
    maybe(TIMESTAMP '1960-01-01' + to_microseconds(n * 987654321987)) AS t, maybe(s) AS s";
const NESTED: &str = ", maybe([n, NULL]) AS l, maybe({'a': s, 'b': [{'c': n}]}) AS o";
const TYPED: &str = ", n::SMALLINT AS small, (n / 8)::DECIMAL(12, 3) AS money, n::FLOAT AS single, s::VARCHAR.encode() AS bytes, \
    map([n], [s]) AS m, n::UBIGINT AS u, TIME '01:02:03.5' AS clock, maybe(to_days(n::INT) + INTERVAL '1 month 2 seconds') AS span";

fn names(db: &Database, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(db.folder.path().join(folder)).unwrap();
    sorted(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect())
}

#[test]
fn each_format_reads_back_unchanged() {
    let (db, mut random) = (Database::new(), Rng::with_seed(8));
    let parts = ["a", " ", ",", "\"", "\n", "\r", "\t", "\\", "é", "😀", "\u{1}", ";", "a longer piece of text"];
    let text = |_| Some((0..random.usize(..5)).map(|_| *random.choice(&parts).unwrap()).collect());
    db.add(
        "seed",
        vec![("n", crate::support::ints((0..9000).map(Some))), ("s", crate::support::texts((0..9000).map(text)))],
        2000,
    );
    for (files, columns) in [
        (&["a.csv", "a.tsv", "a.csv.gz"][..], INFERABLE.to_string()),
        (&["a.jsonl", "a.json.zst"], [INFERABLE, NESTED].concat()),
        (&["a.parquet", "a.arrow"], [INFERABLE, NESTED, TYPED].concat()),
    ] {
        let columns =
            columns.replace("maybe(", "if(hash(n) % 5 = 0, NULL, ").replace("s::VARCHAR.encode()", "encode(s)");
        let expected = db.table(&format!("SELECT {columns} FROM seed"));
        for file in files {
            db.rows(&format!("COPY (SELECT {columns} FROM seed) TO '@{file}'"));
            let table = db.table(&format!("FROM '@{file}'"));
            assert_eq!(table.len(), expected.len(), "{file}");
            table.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected, "{file}"));
        }
    }
}

#[test]
fn partition_values_stay_values() {
    let db = Database::new();
    let rows = "FROM (VALUES (1, '../x'), (2, 'a/b=c'), (3, NULL), (4, ''), (5, 'NULL'), (6, '%41'), (7, '.')) t(n, k)";
    db.rows(&format!("COPY ({rows}) TO '@out' (PARTITION_BY (k))"));
    assert_eq!(db.rows("FROM '@out' ORDER BY n"), db.rows(rows));
    assert_eq!((names(&db, ""), names(&db, "out").len()), (vec!["out".into()], 7));
}

#[test]
fn a_failure_leaves_what_was_there() {
    let db = Database::new();
    let failing = "SELECT n % 2 AS k, 1 // (50000 - n) AS v FROM range(60000) t(n)";
    for (target, options) in [("a.csv", ""), ("a.parquet", ""), ("out", "(PARTITION_BY k, OVERWRITE)")] {
        db.rows(&format!("COPY (SELECT 7 AS v, 1 AS k) TO '@{target}' {options}"));
        db.fails(&format!("COPY ({failing}) TO '@{target}' {options}"), &["zero"]);
        assert_eq!(db.rows(&format!("FROM '@{target}'")), ["7|1"]);
    }
    assert_eq!(names(&db, ""), ["a.csv", "a.parquet", "out"]);
    db.fails("COPY (FROM range(100000)) TO '/dev/full' (FORMAT csv)", &["No space"]);
}

#[test]
fn a_query_may_replace_its_own_input() {
    let db = Database::new();
    for (target, options) in [("a.csv", ""), ("a.parquet", ""), ("out", "(PARTITION_BY k, OVERWRITE)")] {
        db.rows(&format!("COPY (SELECT n, n % 3 AS k FROM range(30000) t(n)) TO '@{target}' {options}"));
        db.rows(&format!("COPY (SELECT n + 1 AS n, k FROM '@{target}') TO '@{target}' {options}"));
        assert_eq!(db.rows(&format!("SELECT count(*), min(n), max(n) FROM '@{target}'")), ["30000|1|30000"]);
    }
}

#[test]
fn overwrite_is_needed_and_removes_only_data_files() {
    let db = Database::new();
    db.put("out/k=9/old.parquet", "");
    db.put("out/notes.txt", "mine");
    db.put("out/backup.csv.zip", "mine");
    db.fails("COPY (SELECT 1 AS k, 2 AS v) TO '@out' (PARTITION_BY k)", &["OVERWRITE"]);
    db.rows("COPY (SELECT 1 AS k, 2 AS v) TO '@out' (PARTITION_BY k, OVERWRITE)");
    assert_eq!(names(&db, "out"), ["backup.csv.zip", "k=1", "notes.txt"]);
}

#[test]
fn tasks_that_are_tried_again_read_and_write_each_row_once() {
    let db = Database::with(Session::builder().threads(3).inject_faults(Faults { seed: 3, probability: 0.05 }));
    db.put("in.csv", super::many("n,k\n", |row| format!("{row},{}", row % 3)));
    for (target, options) in [("a.csv", ""), ("a.parquet", ""), ("a.arrow", ""), ("out", "(PARTITION_BY k)")] {
        db.rows(&format!("COPY (FROM '@in.csv') TO '@{target}' {options}"));
        assert_eq!(db.rows(&format!("SELECT count(*), count(DISTINCT n) FROM '@{target}'")), ["80000|80000"]);
    }
}

#[test]
fn names_that_look_like_a_dialect_and_unnamed_fields_read_back() {
    let db = Database::new();
    db.rows("COPY (SELECT 'a;b' AS \"x;y\") TO '@a.csv'");
    assert_eq!(db.table("FROM '@a.csv'"), ["x;y VARCHAR", "a;b"]);
    db.rows("COPY (SELECT 'a' AS x, ' b' AS \" y\") TO '@a.csv'");
    assert_eq!(db.rows("SELECT y FROM '@a.csv'"), [" b"]);
    for name in ["a.json", "a.parquet", "a.arrow"] {
        db.rows(&format!("COPY (SELECT [(1, 'a')] AS x) TO '@{name}'"));
        assert_eq!(db.rows(&format!("SELECT x[1].v1 || x[1].v2 FROM '@{name}'")), ["1a"]);
    }
}

#[test]
fn a_row_of_nulls_in_csv_is_not_skipped_in_silence() {
    let db = Database::new();
    db.rows("COPY (FROM (VALUES (1, 'a'), (NULL, NULL), (2, 'b')) t(n, s)) TO '@a.csv'");
    assert_eq!(db.rows("FROM read_csv('@a.csv', keep_empty_rows = true)"), ["1|a", "NULL|NULL", "2|b"]);
    db.warns(&[]);
    assert_eq!(db.rows("FROM '@a.csv'"), ["1|a", "2|b"]);
    db.warns(&["a.csv", "keep_empty_rows"]);
}
