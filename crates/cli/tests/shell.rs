//! Drives the real binary through pipes.

use std::io::Write;
use std::process::{Command, Stdio};

/// The exit code, standard output and standard error.
fn rddql(args: &[&str], input: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rddql"));
    let mut child =
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn printed(format: &str, sql: &str) -> String {
    let (code, out, errors) = rddql(&["--format", format, "-c", sql], "");
    assert_eq!((code, errors.as_str()), (0, ""));
    out
}

const AWKWARD: &str =
    "SELECT 1.50 AS n, 'a,\"b\"' AS t, '' AS t, NULL AS z, 'NaN'::DOUBLE AS f, TIMESTAMP '2024-02-29 10:00' AS at";

#[test]
fn csv_tells_null_from_the_empty_string() {
    assert_eq!(printed("csv", AWKWARD), "n,t,t,z,f,at\n1.50,\"a,\"\"b\"\"\",\"\",,nan,2024-02-29 10:00:00\n");
    assert_eq!(printed("csv", "SELECT 1 AS n WHERE false"), "n\n");
}

#[test]
fn json_is_always_valid() {
    let object = r#"{"n":1.50,"t":"a,\"b\"","t_1":"","z":null,"f":"NaN","at":"2024-02-29T10:00:00"}"#;
    assert_eq!(printed("json", AWKWARD), format!("[{object}]\n"));
    assert_eq!(printed("jsonl", AWKWARD), format!("{object}\n"));
    assert_eq!(printed("json", "SET optimizer = true; SELECT 1 WHERE false"), "[]\n");
}

#[test]
fn a_table_has_types_and_escapes_control_characters() {
    let expected = "\
┌─────────┬──────────┐
│       n ┆ t        │
│ integer ┆ varchar  │
╞═════════╪══════════╡
│       7 ┆ \\u{1b}[m │
└─────────┴──────────┘
1 row
";
    assert_eq!(printed("table", "SELECT 7 AS n, '\x1b[m' AS t"), expected);
}

#[test]
fn a_script_stops_at_its_first_error_and_points_at_it() {
    let (code, out, errors) =
        rddql(&["--format", "csv"], "SELECT 1 AS a;\nSELECT amout FROM (SELECT 1 AS amount);\nSELECT 3");
    assert_eq!((code, out.as_str()), (1, "a\n1\n"));
    let expected = "\
error: unknown column \"amout\"
  stdin:2:8 | SELECT amout FROM (SELECT 1 AS amount);
            |        ^^^^^
  hint: did you mean \"amount\"?
";
    assert_eq!(errors, expected);
}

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
fn a_missing_path_and_a_bad_flag_have_their_own_exit_codes() {
    let (code, _, errors) = rddql(&["no-such-folder", "-c", "SELECT 1"], "");
    assert!(code == 1 && errors.contains("no-such-folder"), "{errors}");
    assert_eq!(rddql(&["--threads", "0"], "").0, 2);
}
