//! The promises about memory, cancellation and inputs that change.

use std::time::Duration;

use rddql::Error;

use crate::support::{Database, counter, ints, lines, sorted, texts};

const LIMIT: usize = 400_000;

fn filled(database: Database) -> Database {
    let ids = || 0..40_000;
    let columns = vec![
        ("id", ints(ids().map(Some))),
        ("scrambled", ints(ids().map(|id| Some(id * 7919 % 40_000)))),
        ("skewed", ints(ids().map(|id| Some(if id % 2 == 0 { 0 } else { id })))),
        ("word", texts(ids().map(|id| (id % 50 > 0).then(|| format!("a word that is not short {}", id * 31 % 9000))))),
    ];
    database.add("t", columns, 3000);
    database
}

const QUERIES: [&str; 8] = [
    "SELECT * FROM t ORDER BY word DESC, scrambled",
    "SELECT id FROM t ORDER BY id % 2 LIMIT 30000",
    "SELECT scrambled, count(*), min(word), list(id) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT word, count(DISTINCT skewed), string_agg(id::TEXT, '+') FROM t GROUP BY 1 ORDER BY 1",
    "SELECT a.id, b.word FROM t a FULL JOIN t b ON a.scrambled = b.skewed ORDER BY 1, 2",
    "SELECT a.id, b.id FROM t a LEFT JOIN t b ON a.id = b.skewed ORDER BY 1, 2",
    "SELECT sum(id) OVER (PARTITION BY skewed ORDER BY scrambled) FROM t ORDER BY id",
    "WITH c AS (SELECT DISTINCT scrambled, word FROM t) SELECT word FROM c EXCEPT ALL SELECT word FROM c WHERE scrambled > 99 ORDER BY 1",
];

#[test]
fn queries_spill_and_give_the_same_answers() {
    let (roomy, tight) = (filled(Database::new()), filled(Database::limited(LIMIT)));
    for sql in QUERIES {
        let before = tight.session.context().bytes_spilled();
        assert!(lines(&tight.query(sql)) == lines(&roomy.query(sql)), "{sql}");
        assert!(tight.session.context().bytes_spilled() > before, "{sql}");
    }
    assert_eq!(roomy.session.context().bytes_spilled(), 0);
}

#[test]
fn eight_threads_share_one_session_and_its_budget() {
    let (roomy, tight) = (filled(Database::new()), filled(Database::limited(LIMIT)));
    std::thread::scope(|scope| {
        for sql in QUERIES {
            let (roomy, tight) = (&roomy, &tight);
            scope.spawn(move || assert!(lines(&tight.query(sql)) == lines(&roomy.query(sql)), "{sql}"));
        }
    });
}

#[test]
fn a_join_too_large_to_broadcast_is_partitioned_and_still_filters_its_scan() {
    let database = filled(Database::limited(LIMIT));
    let query =
        database.query("SELECT count(b.word) FROM t a JOIN (SELECT * FROM t WHERE id % 4 = 1) b ON a.scrambled = b.id");
    assert_eq!((lines(&query), counter(&query, "rows too many to broadcast")), (vec!["10000".into()], 10_000));
    assert_eq!(query.stages().steps().filter(|step| step.name == "scan").map(|step| step.rows).max(), Some(10_000));
}

#[test]
fn tables_in_memory_spill() {
    let database = filled(Database::limited(LIMIT));
    let expected = sorted(lines(&database.query("FROM t")));
    database.query("CREATE TABLE copy AS FROM t");
    database.query("CACHE TABLE t");
    assert!(database.session.context().memory_used() <= LIMIT);
    assert!(["FROM t", "FROM copy"].iter().all(|sql| sorted(lines(&database.query(sql))) == expected));
}

#[test]
fn what_cannot_fit_is_an_error_and_the_session_goes_on() {
    let database = Database::limited(LIMIT);
    let failure =
        database.query("SELECT length(string_agg(repeat('x', 1000) || n, '')) FROM range(40000) r(n)").collect();
    assert!(
        matches!(&failure, Err(Error::OutOfMemory(message)) if message.starts_with("aggregate") && message.contains("400.0 kB"))
    );
    assert_eq!(lines(&database.query("SELECT count(*) FROM range(10)")), ["10"]);
}

/// Each of these would run for hours.
#[test]
fn every_operator_can_be_cancelled() {
    let database = Database::limited(100_000_000);
    for sql in [
        "SELECT count(*) FROM range(1000000000000) r(n) WHERE n % 7 = 9",
        "SELECT count(*) FROM range(10000) a(n), range(10000) b(n), range(10000) c(n) WHERE a.n + b.n + c.n < 0",
        "SELECT n % 9, count(*) FROM range(1000000000000) r(n) GROUP BY 1",
        "SELECT n FROM range(1000000000000) r(n) ORDER BY n % 9 LIMIT 1",
        "SELECT max(l) FROM (SELECT len(list(n) OVER (ORDER BY n)) l FROM range(300000) r(n))",
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r",
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT n FROM r WHERE n = 0 LIMIT 1",
    ] {
        let query = database.query(sql);
        let cancellation = query.cancellation();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(150));
            cancellation.cancel();
        });
        assert!(matches!(query.collect(), Err(Error::Cancelled)), "{sql}");
    }
}

#[test]
fn a_file_that_changes_during_a_query_is_an_error() {
    let database = filled(Database::new());
    let query = database.query("SELECT sum(id) FROM t");
    let path = database.folder.path().join("t.parquet");
    let replacement = database.folder.path().join("new");
    std::fs::copy(&path, &replacement).and_then(|_| std::fs::rename(&replacement, &path)).unwrap();
    assert!(matches!(query.collect(), Err(Error::File { message, .. }) if message.contains("changed")));
    assert_eq!(lines(&database.query("SELECT count(id) FROM t")), ["40000"]);
}
