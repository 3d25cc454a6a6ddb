//! Golden tests. Each file in `cases/` holds queries with the reason for each, apart by blank lines. The file of the
//! same name in `snapshots/` shows what the planner makes of them. `INSTA_UPDATE=always cargo test` rewrites those.

mod catalog;

use std::fmt::Write;
use std::path::Path;

use rddql_expr::{Error, Result, Span};

use self::catalog::Tables;
use crate::optimize::optimize_observed;
use crate::{Options, Plan, Statement, bind, optimize, parse};

fn statement(sql: &str) -> Result<Statement> {
    bind(&parse(sql).next().unwrap()?, &Default::default(), &Tables::new(), &Options::default())
}

fn bound(sql: &str) -> Result<Plan> {
    let Statement::Query(query) = statement(sql)? else { panic!("not a query: {sql}") };
    Ok(query.plan)
}

fn optimized(sql: &str) -> Result<String> {
    Ok(optimize(bound(sql)?, &Tables::new(), &Options::default())?.to_string())
}

/// The plan as bound, and after each rule that changed it.
fn traced(sql: &str) -> Result<String> {
    let plan = bound(sql)?;
    let mut last = plan.to_string();
    let mut trace = format!("bound\n{last}");
    optimize_observed(plan, &Tables::new(), &Options::default(), |rule, plan| {
        let before = std::mem::replace(&mut last, plan.to_string());
        if before != last {
            write!(trace, "---- after {rule}\n{last}").unwrap();
        }
    })?;
    Ok(trace)
}

/// The message, the text that it points at, and the hint.
fn describe(error: &Error, sql: &str) -> String {
    let blamed = error.span().map(|Span { start, end }| {
        let line = sql.lines().nth(start.line - 1).unwrap().chars().skip(start.column - 1);
        line.take(if end.line == start.line { end.column - start.column } else { usize::MAX }).collect::<String>()
    });
    let hint = error.hint().map(|hint| format!("hint: {hint}\n"));
    format!("error: {error}\nat: {}\n{}", blamed.unwrap_or_default(), hint.unwrap_or_default())
}

fn check(name: &str, cases: &str, show: fn(&str) -> Result<String>) {
    let mut golden = String::new();
    for case in cases.trim().split("\n\n") {
        let shown = show(case).map(|plan| if plan.starts_with("bound") { plan } else { format!("optimized\n{plan}") });
        assert!(!matches!(shown, Err(Error::Internal(_))), "{case}\n{}", shown.unwrap_err());
        writeln!(golden, "{case}\n---- {}", shown.unwrap_or_else(|error| describe(&error, case))).unwrap();
    }
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, golden);
    });
}

#[test]
fn rules_fire_only_where_they_may() {
    check("rules", include_str!("cases/rules.sql"), traced);
}

#[test]
fn subqueries_become_joins() {
    check("subqueries", include_str!("cases/subqueries.sql"), optimized);
}

#[test]
fn names_and_syntax_bind_as_documented() {
    check("binding", include_str!("cases/binding.sql"), optimized);
}

#[test]
fn errors_point_at_their_cause() {
    check("errors", include_str!("cases/errors.sql"), optimized);
}

#[test]
fn tpch_plans_suit_scale_factor_10() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../queries/tpch");
    let plans = (1..=22).map(|number| {
        let sql = std::fs::read_to_string(folder.join(format!("q{number:02}.sql"))).unwrap();
        format!("---- q{number:02}\n{}\n", optimized(&sql).unwrap())
    });
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("tpch", plans.collect::<String>());
    });
}

#[test]
fn without_the_optimizer_joins_still_get_keys() {
    let plan = bound(
        "SELECT 1 FROM town t, sale, shop s WHERE s.town_id = t.town_id AND s.shop_id = sale.shop_id AND zone = 1",
    );
    let options = Options { optimizer: false, ..Options::default() };
    let plan = optimize(plan.unwrap(), &Tables::new(), &options).unwrap();
    let keys: Vec<_> = plan
        .nodes()
        .filter_map(|node| if let Plan::Join(join) = node { Some(join.keys.len()) } else { None })
        .collect();
    assert_eq!(keys, [1, 1]);
    assert!(plan.to_string().contains("Filter zone = 1"));
}

#[test]
fn a_script_parses_up_to_its_first_error() {
    let parsed: Vec<_> = parse("SELECT 1;; SELECT ';' -- ;\n; SELECT 'open").collect();
    let [Ok(_), Ok(_), Err(error)] = parsed.as_slice() else { panic!("{parsed:?}") };
    assert_eq!(error.span().map(|span| (span.start.line, span.start.column)), Some((2, 10)));
}

#[test]
fn statements_other_than_queries_bind() {
    let set = |name: &str, value: &str| Statement::Set { name: name.to_string(), value: value.to_string() };
    assert_eq!(statement("SET Join_Strategy = 'partitioned'").unwrap(), set("join_strategy", "partitioned"));
    assert_eq!(statement("SET optimizer TO false").unwrap(), set("optimizer", "false"));
    assert_eq!(statement("CACHE TABLE shop").unwrap(), Statement::Cache { table: "shop".to_string() });
    assert!(matches!(statement("EXPLAIN ANALYZE SELECT 1").unwrap(), Statement::Explain { analyze: true, .. }));
}
