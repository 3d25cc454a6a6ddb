//! Many files as one table.

use crate::support::{Database, counter, lines};

#[test]
fn files_are_united_by_name() {
    let db = Database::new();
    for format in ["parquet", "arrow", "csv", "jsonl"] {
        std::fs::create_dir(db.folder.path().join(format)).unwrap();
        db.rows(&format!("COPY (SELECT 1 AS id, 2 AS size) TO '@{format}/a.{format}'"));
        db.rows(&format!(
            "COPY (SELECT 'web' AS via, 0.5::DOUBLE AS size, 5000000000 AS id) TO '@{format}/b.{format}'"
        ));
        db.put(&format!("{format}/_SUCCESS"), "");
        let expected = ["id BIGINT, size DOUBLE, via VARCHAR", "1|2.0|NULL", "5000000000|0.5|web"];
        assert_eq!(db.table(&format!("FROM '@{format}'")), expected, "{format}");
        assert_eq!(db.rows(&format!("SELECT id FROM '@{format}/*' WHERE via IS NULL AND size = 2")), ["1"]);
    }
    assert_eq!(
        db.rows("SELECT id, filename[-5:] FROM read_csv(['@csv/b.csv', '@csv/a.csv'], filename = true)"),
        ["5000000000|b.csv", "1|a.csv"]
    );
}

#[test]
fn no_value_is_changed_to_unite_files() {
    let db = Database::new();
    for (name, value) in
        [("a", "9007199254740993"), ("b", "0.5::DOUBLE"), ("c", "'x'"), ("s1", "{'p': 1}"), ("s2", "{'q': 'x'}")]
    {
        db.rows(&format!("COPY (SELECT {value} AS v) TO '@{name}.parquet'"));
    }
    db.fails("FROM '@[ab].parquet'", &["9007199254740993", "DOUBLE"]);
    db.fails("FROM '@[ac].parquet'", &["a.parquet", "c.parquet", "\"v\""]);
    assert_eq!(db.rows("SELECT v.p, v.q FROM '@s?.parquet'"), ["1|NULL", "NULL|x"]);
}

#[test]
fn partitions_are_typed_columns_that_prune() {
    let db = Database::new();
    db.put("t/day=2024-01-31/n=1/zip=01/a.csv", "v\n10\n");
    db.put("t/day=2024-02-01/n=__HIVE_DEFAULT_PARTITION__/zip=a%2Fb/a.csv", "v\n20\n");
    let expected = ["v BIGINT, day DATE, n BIGINT, zip VARCHAR", "10|2024-01-31|1|01", "20|2024-02-01|NULL|a/b"];
    assert_eq!(db.table("FROM '@t'"), expected);
    assert_eq!(db.table("FROM '@t/**/*.csv'"), expected);
    assert_eq!(db.rows("SELECT v, day FROM '@t/day=2024-01-31'"), ["10|2024-01-31"]);
    assert_eq!(db.rows("FROM read_csv('@t', hive_partitioning = false)"), ["10", "20"]);
    db.session.attach(db.folder.path().join("t")).unwrap();
    for condition in ["month(day) = 2", "n IS NULL", "zip LIKE 'a%'"] {
        let query = db.query(&format!("SELECT v FROM t WHERE {condition}"));
        assert_eq!((lines(&query), counter(&query, "files pruned")), (vec!["20".into()], 1));
    }
}

#[test]
fn no_file_is_left_out_in_silence() {
    let db = Database::new();
    for name in ["t/a.csv", "t/README", "t/notes.md", "t/b.txt"] {
        db.put(name, "n\n1\n");
    }
    assert_eq!(db.rows("FROM '@t'"), ["1"]);
    db.warns(&["1 of the files", "b.txt"]);
    assert_eq!(db.rows("FROM '@t/*'"), ["1", "1"]);
    db.put("t/c.csv.bz2", "BZh9");
    db.fails("FROM '@t'", &["c.csv.bz2", "bzip2"]);
}

#[test]
fn partition_values_come_back_as_they_were() {
    let db = Database::new();
    db.rows("COPY (SELECT 1 AS n, k FROM (VALUES ('1.10'), ('1.1')) t(k)) TO '@t' (PARTITION_BY k)");
    assert_eq!(db.rows("SELECT k FROM '@t' ORDER BY k"), ["1.1", "1.10"]);
    db.rows("COPY (SELECT 1 AS n, 2 AS k WHERE false) TO '@t' (PARTITION_BY k, OVERWRITE)");
    assert_eq!(db.table("FROM '@t'"), ["n INTEGER, k INTEGER"]);
}

#[test]
fn a_time_without_a_zone_is_not_given_one() {
    let db = Database::new();
    db.put("t/.keep", "");
    db.rows("COPY (SELECT TIMESTAMP '2024-01-01' AS at) TO '@t/a.parquet'");
    db.rows("COPY (SELECT TIMESTAMPTZ '2024-01-01' AS at) TO '@t/b.parquet'");
    db.fails("FROM '@t'", &["a.parquet", "b.parquet", "\"at\""]);
}
