//! The 22 TPC-H queries: their answers against DuckDB's, however they are run, and their plans.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rddql::Session;
use rddql::rdd::Faults;

use crate::support::{lines, write_parquet};

/// The scale factor that `answers/` is for.
const SCALE: f64 = 0.02;
const TABLES: [&str; 8] = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"];

/// The tables as Parquet files with many row groups.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let (generated, folder) = (generated(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("tpch"));
    std::fs::create_dir_all(&folder).unwrap();
    for table in TABLES {
        // Test processes that run side by side must each see whole files.
        let draft = tempfile::Builder::new().tempfile_in(&folder).unwrap();
        write_parquet(
            draft.path(),
            &generated.sql(&format!("SELECT * FROM {table}")).unwrap().collect().unwrap(),
            10_000,
        );
        draft.persist(folder.join(format!("{table}.parquet"))).unwrap();
    }
    folder
});

fn generated() -> Session {
    let session = Session::new().unwrap();
    session.register_tpch(SCALE).unwrap();
    session
}

fn on_parquet(threads: usize, setup: &str) -> Session {
    let session = Session::builder().threads(threads).build().unwrap();
    session.attach(&*FOLDER).unwrap();
    session.script(setup).for_each(|statement| drop(statement.unwrap()));
    session
}

fn read(path: String) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// Each query's name and text.
fn queries() -> impl Iterator<Item = (String, String)> {
    (1..=22).map(|number| (format!("q{number:02}"), read(format!("../queries/tpch/q{number:02}.sql"))))
}

/// Exact values must match to the digit, and floats to ten digits.
fn check_answer(name: &str, query: &rddql::Query) {
    let (ours, theirs) = (lines(query), read(format!("answers/{name}.txt")));
    assert_eq!(ours.len(), theirs.lines().count(), "the rows of {name}");
    for (ours, theirs) in ours.iter().zip(theirs.lines()) {
        let same =
            |((a, b), (_, ty)): ((&str, &str), &(String, rddql::Type))| match (a.parse::<f64>(), b.parse::<f64>()) {
                (Ok(a), Ok(b)) if ty.is_float() => (a - b).abs() <= 1e-10 * b.abs(),
                _ => a == b,
            };
        assert_eq!(theirs.split('|').count(), query.columns().len(), "the columns of {name}");
        assert!(
            ours.split('|').zip(theirs.split('|')).zip(query.columns()).all(same),
            "{name}: {ours} is not {theirs}"
        );
    }
}

fn check_answers(session: &Session) {
    queries().for_each(|(name, sql)| check_answer(&name, &session.sql(&sql).unwrap()));
}

#[test]
fn answers_on_one_thread() {
    check_answers(&on_parquet(1, ""));
}

#[test]
fn answers_on_many_threads() {
    check_answers(&on_parquet(5, ""));
}

#[test]
fn answers_without_the_optimizer() {
    check_answers(&on_parquet(2, "SET optimizer = false"));
}

#[test]
fn answers_with_partitioned_joins() {
    check_answers(&on_parquet(2, "SET join_strategy = 'partitioned'"));
}

#[test]
fn answers_with_spills_and_faults() {
    let builder = Session::builder().threads(3).memory_limit(300_000);
    let session = builder.inject_faults(Faults { seed: 1, probability: 0.01 }).build().unwrap();
    session.attach(&*FOLDER).unwrap();
    check_answers(&session);
    assert!(session.context().bytes_spilled() > 0);
}

#[test]
fn answers_from_cached_tables() {
    check_answers(&on_parquet(2, &TABLES.map(|table| format!("CACHE TABLE {table};")).concat()));
}

#[test]
fn answers_from_generated_tables() {
    check_answers(&generated());
}

/// `INSTA_UPDATE=always cargo test plans` writes these again.
#[test]
fn plans_and_lineages() {
    let session = on_parquet(2, "");
    insta::with_settings!({ snapshot_path => "plans", prepend_module_to_snapshot => false, omit_expression => true }, {
        queries().for_each(|(name, sql)| insta::assert_snapshot!(name, session.sql(&sql).unwrap().explain()));
    });
}

#[test]
fn a_serialised_plan_lowers_to_the_same_lineage() {
    let (driver, executor) = (on_parquet(2, ""), on_parquet(2, ""));
    for (name, sql) in queries() {
        let original = driver.sql(&sql).unwrap();
        let shipped = executor.query_from_bytes(&original.to_bytes().unwrap()).unwrap();
        assert_eq!(shipped.explain(), original.explain());
        check_answer(&name, &shipped);
    }
}
