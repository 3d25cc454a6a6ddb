//! The library's bridges: typed rows, Arrow batches, RDDs, and functions in Rust.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rddql::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use rddql::rdd::Failure;
use rddql::{Aggregate, Error, Type};

use crate::support::{Database, ints, lines, texts};

#[test]
fn rows_become_rust_values_or_an_error() {
    type Row = (u8, Option<String>, f64, String, String, Vec<Option<i32>>, BTreeMap<String, bool>, (i128, Vec<u8>));
    let database = Database::new();
    let sql = "SELECT 7, NULL, 1.10, 1.10, DATE '2024-02-29', [1, NULL], MAP {'k': true}, {'a': 1::HUGEINT << 70, 'b': 'hi'::BLOB}";
    let map = BTreeMap::from([("k".into(), true)]);
    let expected =
        (7, None, 1.1, "1.10".into(), "2024-02-29".into(), vec![Some(1), None], map, (1 << 70, b"hi".to_vec()));
    assert_eq!(database.query(sql).collect_as::<Row>().unwrap(), [expected]);
    for sql in ["SELECT 256", "SELECT NULL", "SELECT 1.5", "SELECT 1, 2"] {
        assert!(matches!(database.query(sql).collect_as::<(u8,)>(), Err(Error::Data(_))), "{sql}");
    }
}

#[test]
fn batches_and_rdds_are_tables() {
    let (database, computed) = (Database::new(), Arc::new(AtomicUsize::new(0)));
    let columns = [
        ("n", ints((0..100_000).map(|n| (n > 0).then_some(n)))),
        ("word", texts((0..100_000).map(|n| Some((n % 7).to_string())))),
    ];
    let (session, batch) = (&database.session, RecordBatch::try_from_iter(columns).unwrap());
    session.register_batches("batches", vec![batch.clone()], &batch.schema()).unwrap();

    let (query, counter) = (database.query("FROM batches"), computed.clone());
    let rdd = query.rdd().unwrap().map(move |batch| (counter.fetch_add(batch.num_rows(), Relaxed), batch).1).cache();
    session.register_rdd("computed", &rdd, &query.schema()).unwrap();
    assert_eq!(computed.load(Relaxed), 0);
    for table in ["batches", "computed"] {
        assert_eq!(
            lines(&database.query(&format!("SELECT count(*), count(n) FROM {table} WHERE word = '0'"))),
            ["14286|14285"]
        );
        assert_eq!(
            lines(&database.query(&format!("SELECT word FROM {table} JOIN range(9, 10) r(n) USING (n)"))),
            ["2"]
        );
    }
    assert_eq!(computed.load(Relaxed), 100_000);

    session.register_rdd("wrong", &rdd.map(|batch| batch.project(&[1, 0]).unwrap()), &query.schema()).unwrap();
    let failure = database.query("FROM wrong").collect().unwrap_err().to_string();
    assert_eq!(failure, "a batch of \"wrong\" has (VARCHAR, BIGINT), not (BIGINT, VARCHAR)");
}

/// Joins text end to end, which shows the order that it is given rows in.
struct Glue;

impl Aggregate for Glue {
    type State = String;

    fn add(&self, state: &mut String, args: &[ArrayRef], row: usize) -> Result<(), Failure> {
        self.merge(state, args[0].as_string_view().value(row).into())
    }

    fn merge(&self, state: &mut String, later: String) -> Result<(), Failure> {
        state.push_str(&later);
        Ok(())
    }

    fn finish(&self, states: Vec<String>) -> Result<ArrayRef, Failure> {
        Ok(Arc::new(StringArray::from(states)))
    }
}

#[test]
fn a_users_aggregate_works_wherever_ours_do() {
    let database = Database::limited(200_000);
    database.session.register_aggregate("Glue", &[Type::Text], Type::Text, Glue);
    database.add(
        "t",
        vec![("n", ints((0..9000).map(Some))), ("s", texts((0..9000).map(|n| Some((n % 11).to_string()))))],
        500,
    );
    for sql in [
        "SELECT f(s#) FROM t GROUP BY n % 4000 ORDER BY n % 4000",
        "SELECT f(s# ORDER BY n DESC) FILTER (WHERE n % 2 = 0) FROM t",
        "SELECT f(DISTINCT s# ORDER BY s) FROM t",
        "SELECT f(s#) OVER (ORDER BY n ROWS 70 PRECEDING) FROM t ORDER BY n",
    ] {
        let [ours, theirs] =
            [("string_agg(", ", ''"), ("glue(", "")].map(|(name, more)| sql.replace("f(", name).replace('#', more));
        assert!(lines(&database.query(&theirs)) == lines(&database.query(&ours)), "{sql}");
    }
}

#[test]
fn what_goes_wrong_in_a_users_function_is_an_error() {
    let database = Database::new();
    database.session.register_function("fickle", &[Type::Int64], Type::Int64, |args| {
        match args[0].as_primitive::<rddql::arrow::datatypes::Int64Type>().value(0) {
            0 => Err("zero".into()),
            1 => panic!("one"),
            2 => Ok(ints([])),
            3 => Ok(texts([None])),
            _ => Ok(args[0].clone()),
        }
    });
    let run = |args: &str| database.session.sql(&format!("SELECT fickle({args})")).and_then(|query| query.collect());
    let failures = ["0", "1", "2", "3", "[4]"].map(|args| run(args).unwrap_err().to_string());
    let expected = [
        "zero",
        "a task panicked: one",
        "fickle gave 0 values for 1 rows",
        "fickle gave VARCHAR, not BIGINT",
        "\"fickle\" does not take (INTEGER[])",
    ];
    assert_eq!(failures, expected);
    let guarded = database.query("SELECT CASE WHEN n > 3 THEN fickle(n) END FROM range(3, 5) r(n)");
    assert_eq!(lines(&guarded), ["NULL", "4"]);
    assert!(guarded.explain().contains("fickle(n)") && matches!(guarded.to_bytes(), Err(Error::Unsupported { .. })));
}
