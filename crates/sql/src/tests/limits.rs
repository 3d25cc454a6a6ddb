//! Long input is planned, and deep input refused, on no more than a test thread's stack.

use itertools::Itertools;

use super::optimized;

fn nested(opening: &str, core: &str, closing: &str, depth: usize) -> String {
    format!("{}{core}{}", opening.repeat(depth), closing.repeat(depth))
}

#[track_caller]
fn assert_refused(sql: &str, reason: &str) {
    let message = optimized(sql).unwrap_err().to_string();
    assert!(message.contains(reason), "{message}");
}

#[test]
fn long_lists_are_planned() {
    let arms = (0..2000).map(|n| format!("zone = {n}")).join(" OR ");
    assert!(optimized(&format!("SELECT name FROM town WHERE {arms}")).unwrap().contains("and 1990 more"));
    let list = (0..50_000).join(", ");
    assert!(optimized(&format!("SELECT name FROM town WHERE zone IN ({list})")).unwrap().contains("and 49990 more"));
    let union = (0..2000).map(|n| format!("SELECT {n}, 'x'")).join(" UNION ALL ");
    assert_eq!(optimized(&union).unwrap().matches("Values").count(), 2000);
    assert!(optimized(&format!("SELECT {} FROM town", ["zone"; 300].join(" + "))).is_ok());
}

#[test]
fn many_tables_are_all_joined_by_keys() {
    for count in [10, 64, 140] {
        let tables = (0..count).map(|n| format!("town t{}", n * 3 % count)).join(", ");
        let chain = (1..count).map(|n| format!("t{}.zone = t{n}.town_id", n - 1)).join(" AND ");
        let plan = optimized(&format!("SELECT t0.name FROM {tables} WHERE {chain}")).unwrap();
        assert_eq!(plan.matches("Inner join on").count(), count - 1);
    }
}

#[test]
fn subqueries_nest_thirty_deep() {
    assert!(optimized(&nested("SELECT * FROM (", "SELECT * FROM town", ")", 30)).is_ok());
    assert!(optimized(&nested("SELECT (", "SELECT 1", ")", 30)).is_ok());
}

#[test]
fn deep_input_is_refused() {
    assert_refused(&format!("SELECT {}", nested("(", "1", ")", 100_000)), "nested too deeply");
    assert_refused(&nested("SELECT * FROM (", "SELECT 1", ")", 1000), "nested too deeply");
    assert_refused(&format!("SELECT 1{}", " + 1".repeat(100_000)), "chains more than");
    assert_refused(&format!("SELECT 1{}", " + 1".repeat(5000)), "operators deep");
    assert_refused(&format!("SELECT 1{}", " IS NULL".repeat(2000)), "operators deep");
    assert_refused(&format!("SELECT {}", nested("nullif(", "1", ", 2)", 40)), "too large");
    assert_refused(&format!("SELECT 1 FROM {}", ["town"; 1000].join(", ")), "stacks more than");
    let steps = (1..1000).map(|n| format!(", c{n} AS (SELECT * FROM c{})", n - 1)).join("");
    assert_refused(&format!("WITH c0 AS (SELECT 1){steps} SELECT * FROM c999"), "stacks more than");
}
