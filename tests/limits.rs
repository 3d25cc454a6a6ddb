//! Long statements run, and deep ones are refused, on no more than a test thread's stack.

use rddql::{Result, Session};

use crate::support::lines;

/// The rows of a query over `t`, whose `a` counts from 0 to 4.
fn run(sql: &str) -> Result<Vec<String>> {
    let session = Session::builder().threads(2).build()?;
    session.sql("CREATE TABLE t AS SELECT i::INTEGER AS a FROM range(5) r(i)")?;
    session.sql(sql).map(|query| lines(&query))
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn nested(opening: &str, core: &str, closing: &str, depth: usize) -> String {
    format!("{}{core}{}", opening.repeat(depth), closing.repeat(depth))
}

#[track_caller]
fn assert_gives(sql: &str, row: &str) {
    assert_eq!(run(sql).unwrap(), [row]);
}

#[track_caller]
fn assert_refused(sql: &str, reason: &str) {
    let message = run(sql).unwrap_err().to_string();
    assert!(message.contains(reason), "{message}");
}

#[test]
fn long_lists_run() {
    let items = joined(50_000, ", ", |n| (n + 3).to_string());
    assert_gives(&format!("SELECT count(*) FROM t WHERE a IN ({items})"), "2");
    let arms = joined(500, " OR ", |n| format!("(x.a = {n} AND y.a > {n})"));
    assert_gives(&format!("SELECT count(*) FROM t x, t y WHERE {arms}"), "10");
    let union = joined(300, " UNION ALL ", |n| format!("SELECT count(*) AS n FROM t WHERE a >= {n}"));
    assert_gives(&format!("SELECT sum(n) FROM ({union})"), "15");
    let columns = joined(2000, ", ", |n| format!("max(a + {n}) AS c{n}"));
    assert_gives(&format!("SELECT {columns} FROM t"), &joined(2000, "|", |n| (n + 4).to_string()));
    assert_gives(&format!("SELECT {} FROM t WHERE a = 1", ["a"; 300].join(" + ")), "300");
}

#[test]
fn a_hundred_chained_ctes_run() {
    for step in [
        "SELECT a + 1 AS a FROM # WHERE a >= 0",
        "SELECT max(c.a) + 1 AS a FROM # c JOIN t ON c.a % 5 = t.a WHERE c.a >= 0 GROUP BY t.a",
        "SELECT x.a + 1 AS a FROM # x JOIN # y USING (a)",
    ] {
        let steps = joined(100, ", ", |n| format!("c{} AS ({})", n + 1, step.replace('#', &format!("c{n}"))));
        assert_gives(&format!("WITH c0 AS (FROM t), {steps} SELECT min(a), count(*) FROM c100"), "100|5");
    }
}

#[test]
fn many_tables_are_all_joined_by_keys() {
    for count in [10, 64, 140] {
        let tables = joined(count, ", ", |n| format!("t t{}", n * 3 % count));
        let chain = joined(count - 1, " AND ", |n| format!("t{n}.a = t{}.a", n + 1));
        assert_gives(&format!("SELECT count(*) FROM {tables} WHERE {chain}"), "5");
    }
}

#[test]
fn subqueries_nest_thirty_deep() {
    assert_gives(&nested("SELECT * FROM (", "SELECT count(*) FROM t", ")", 30), "5");
    assert_gives(&nested("SELECT (", "SELECT 1", ")", 30), "1");
}

#[test]
fn deep_input_is_refused() {
    assert_refused(&format!("SELECT {}", nested("(", "1", ")", 100_000)), "nested too deeply");
    assert_refused(&format!("SELECT {}1", "- ".repeat(5000)), "nested too deeply");
    assert_refused(&nested("SELECT * FROM (", "SELECT 1", ")", 1000), "nested too deeply");
    assert_refused(&format!("SELECT 1{}", " + 1".repeat(200_000)), "chains more than");
    assert_refused(&format!("SELECT 1{}", " + 1".repeat(5000)), "operators deep");
    assert_refused(&format!("SELECT 1{}", " IS NULL".repeat(2000)), "operators deep");
    assert_refused(&format!("SELECT [1]{}", "[1:1]".repeat(2000)), "operators deep");
    assert_refused(&format!("SELECT {}", nested("nullif(", "1", ", 2)", 40)), "too large");
    assert_refused(&format!("SELECT 1 FROM {}", ["t"; 1100].join(", ")), "stacks more than");
    let steps = joined(600, ", ", |n| format!("c{} AS (FROM c{n})", n + 1));
    assert_refused(&format!("WITH c0 AS (SELECT 1), {steps} FROM c600"), "stacks more than");
    assert_refused(&format!("{}SELECT 1", "EXPLAIN ".repeat(100_000)), "chains more than");
    assert_refused(&" ".repeat((64 << 20) + 1), "longer than 64 MiB");
}
