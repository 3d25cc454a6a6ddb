//! `docs/functions.md` is written from the function tables. `UPDATE_DOCS=1 cargo test reference` writes it again.

use itertools::Itertools;
use rddql_expr::aggregate::aggregates;
use rddql_expr::function::{TOPICS, scalars};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");

const INTRODUCTION: &str = "# Functions

Names and results are DuckDB's; [the dialect's reference](sql.md) lists the differences, and describes `coalesce`,
`ifnull`, `nullif`, `if` and the window functions. This page is generated from the function tables in `crates/expr` by
`UPDATE_DOCS=1 cargo test reference`.

- A NULL argument gives NULL, unless the description says otherwise.
- Overflow, or an argument outside a function's domain, is an error, but only for a row that reaches the call.
- Positions in text and lists count from 1. Those in text count characters.
- Times with a zone are shown and split into parts in UTC. `AT TIME ZONE` converts them.
- JSON is `VARCHAR`. Regular expressions have the syntax of Rust's `regex` crate; `\\d`, `\\w`, `\\s` and `\\b` are ASCII.
- `repeat`, `lpad`, `range` and the like refuse to make more than 1 GiB of text, or 134 million list elements, from one
  batch of rows (up to 4,096).
";

const AGGREGATES: &str = "
## Aggregates

Each takes `DISTINCT`, `ORDER BY` and `FILTER`. Unless it says otherwise below, they ignore rows in which an argument
is NULL. Over no rows, `count`, `regr_count` and `approx_count_distinct` give 0, and the others NULL. Fractions, separators
and `n` must be constants. `sum` also takes intervals, and `avg` intervals, times and timestamps.
";

const HEADER: &str = "\n| Function | Result | Other names |\n|---|---|---|\n";

fn row(name: &str, usage: &str, doc: &str, aliases: &[&str]) -> String {
    let call = match usage.split_once(", ") {
        _ if name.starts_with(char::is_alphabetic) => format!("{name}({usage})"),
        Some((left, right)) => format!("{left} {name} {right}"),
        None => format!("{name}{usage}"),
    };
    let cells = [format!("`{call}`"), doc.to_string(), aliases.iter().map(|alias| format!("`{alias}`")).join(", ")];
    format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
}

#[test]
fn the_reference_is_current() {
    let mut page = INTRODUCTION.to_string();
    for (topic, tables) in TOPICS {
        page += &format!("\n## {topic}\n{HEADER}");
        let entries = tables.iter().copied().flatten().filter(|entry| !entry.doc.is_empty());
        page.extend(entries.map(|entry| row(entry.name, entry.usage, entry.doc, entry.aliases)));
    }
    page.extend([AGGREGATES, HEADER]);
    page.extend(aggregates().filter(|it| !it.doc.is_empty()).map(|it| row(it.name, it.usage, it.doc, it.aliases)));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PATH, &page).unwrap();
    }
    assert!(std::fs::read_to_string(PATH).unwrap() == page, "run `UPDATE_DOCS=1 cargo test reference`");
}

#[test]
fn every_function_is_described() {
    let all = scalars().map(|entry| (entry.name, entry.doc)).chain(aggregates().map(|entry| (entry.name, entry.doc)));
    for (name, docs) in all.into_group_map() {
        assert!(docs.iter().any(|doc| !doc.is_empty()), "{name}");
    }
}
