//! Scripts, dot commands and the rest of the command line.

use std::fs;

use crate::{printed, rddql, rddql_in};

#[test]
fn commands_and_files_run_in_their_order() {
    let query = concat!(env!("CARGO_MANIFEST_DIR"), "/../../queries/tpch/q06.sql");
    let args =
        ["--tpch", "0.001", "--format", "jsonl", "--timer", "-c", "SELECT 1 AS a", "-f", query, "-c", "SELECT 2 AS b"];
    let (code, out, errors) = rddql(&args, "");
    assert_eq!((code, out.lines().map(|line| &line[2..3]).collect::<String>().as_str()), (0, "arb"));
    assert_eq!(errors.lines().filter(|line| line.starts_with("Time: ") && line.ends_with(" s")).count(), 3);
}

#[test]
fn only_results_go_to_standard_output() {
    assert_eq!(
        printed("table", "CREATE TABLE t AS SELECT 1; INSERT INTO t FROM t; CACHE TABLE nation; DROP TABLE t"),
        ""
    );
}

#[test]
fn a_dot_or_semicolon_inside_a_statement_is_sql() {
    let script = "SELECT 'a;\n.quit\n' AS t,\n.5 AS n /* ;\n.quit */ FROM region LIMIT 1; -- done\n.quit\nSELECT 2";
    assert_eq!(printed("jsonl", script), "{\"t\":\"a;\\n.quit\\n\",\"n\":0.5}\n");
}

#[test]
fn dot_commands_describe_and_redirect() {
    let folder = tempfile::tempdir().unwrap();
    let script = "CREATE TABLE \"my table\" (id INTEGER, \"from\" DATE);\n.tables\n.schema\n\
        .output 'o u t.jsonl'\nSELECT 1 AS n;\nSELECT 2 AS n;\n.output\n.mode csv\n.timer on\nSELECT 3 AS n;";
    let (code, out, errors) = rddql_in(folder.path(), &[], script);
    assert_eq!(out, "my table\nCREATE TABLE \"my table\" (\n  id INTEGER,\n  \"from\" DATE\n);\nn\n3\n");
    assert!(code == 0 && errors.starts_with("Time: ") && errors.lines().count() == 1, "{errors}");
    assert_eq!(fs::read_to_string(folder.path().join("o u t.jsonl")).unwrap(), "{\"n\":1}\n{\"n\":2}\n");
}

#[test]
fn a_parameter_is_a_value_and_never_sql() {
    let sql = "SELECT $who AS who; SELECT range + $n AS sum, $zip AS zip FROM range(9) WHERE range > $n LIMIT $n";
    let args =
        ["--format", "csv", "--param", "who=x'; DROP TABLE t; --", "--param", "N=1", "--param", "zip=007", "-c", sql];
    assert_eq!(rddql(&args, ""), (0, "who\nx'; DROP TABLE t; --\nsum,zip\n3,007\n".into(), String::new()));
    assert!(rddql(&["-c", "SELECT $who"], "").2.contains("$who has no value"));
}

#[test]
fn help_has_examples_and_completions_have_the_flags() {
    let (code, help, _) = rddql(&["--help"], "");
    assert!(code == 0 && help.contains("Examples:\n  rddql data/"), "{help}");
    for shell in ["bash", "zsh", "fish"] {
        assert!(rddql(&["--completions", shell], "").1.contains("memory-limit"));
    }
}

#[test]
fn a_csv_file_gets_its_header_once_and_a_warning_is_given_once() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.csv"), "day,n\n03/04/2024,1\n").unwrap();
    let (code, _, errors) = rddql_in(folder.path(), &["-o", "out.csv"], "FROM 'in.csv';\nFROM 'in.csv';");
    assert_eq!((code, errors.matches("ambiguous").count()), (0, 1), "{errors}");
    assert_eq!(fs::read_to_string(folder.path().join("out.csv")).unwrap(), "day,n\n03/04/2024,1\n03/04/2024,1\n");
}

#[test]
fn the_schema_has_the_types_of_the_whole_file() {
    let folder = tempfile::tempdir().unwrap();
    let rows = String::from_iter((0..200_000).map(|row| if row == 171_003 { "2.25\n" } else { "12345\n" }));
    fs::write(folder.path().join("t.csv"), format!("n\n{rows}")).unwrap();
    assert_eq!(rddql_in(folder.path(), &["t.csv"], ".schema").1, "CREATE TABLE t (\n  n DOUBLE\n);\n");
}
