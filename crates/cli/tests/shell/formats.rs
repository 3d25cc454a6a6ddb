//! What each format prints, and the files of `-o`.

use std::fs;

use crate::{printed, rddql_in};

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
fn a_table_aligns_wide_characters_and_escapes_control_characters() {
    let expected = "\
┌─────────┬──────────┐
│       n │ t        │
│ integer │ varchar  │
├─────────┼──────────┤
│       7 │ \\u001b[m │
│    NULL │ 日本語   │
└─────────┴──────────┘
2 rows
";
    assert_eq!(printed("table", "FROM (VALUES (7, '\x1b[m'), (NULL, '日本語')) v(n, t)"), expected);
}

#[test]
fn a_redirected_table_has_every_row_and_widens_under_a_new_heading() {
    let table =
        printed("table", "SELECT repeat('x', CASE range WHEN 25000 THEN 300 ELSE 1 END) AS t FROM range(25001)");
    let count = |part: &str| table.lines().filter(|line| line.contains(part)).count();
    assert_eq!([count("│ x"), count(&"x".repeat(300)), count("varchar"), count("└")], [25001, 1, 2, 2]);
    assert!(table.ends_with("┘\n25,001 rows\n"));
    assert!(printed("table", "SELECT 1 AS n WHERE false").ends_with("┘\n0 rows\n"));
}

#[test]
fn markdown_keeps_text_as_text() {
    let sql = r"SELECT 1 AS a_b, E'x|y\\|\n<b>*_z_* [l](u)\x1b' AS t";
    let expected = r"| a_b | t |
| ---: | --- |
| 1 | x\|y\\\|<br>\<b\>\*\_z\_\* \[l\](u)\\u001b |

";
    assert_eq!(printed("markdown", sql), expected);
}

#[test]
fn line_has_one_value_on_each() {
    let sql = r"FROM (VALUES (1, E'a\nb'), (2, NULL)) v(n, text)";
    assert_eq!(printed("line", sql), "   n = 1\ntext = a\\nb\n\n   n = 2\ntext = NULL\n");
}

#[test]
fn an_output_file_takes_the_format_of_its_extension() {
    let folder = tempfile::tempdir().unwrap();
    let run = |args: &[&str]| rddql_in(folder.path(), args, "");
    for (file, expected) in
        [("o.csv", "n\n1\n"), ("o.JSONL", "{\"n\":1}\n"), ("o.md", "| n |\n| ---: |\n| 1 |\n\n"), ("o.txt", "n = 1\n")]
    {
        assert_eq!(run(&["--format", "line", "-o", file, "-c", "SELECT 1 AS n"]), (0, String::new(), String::new()));
        assert_eq!(fs::read_to_string(folder.path().join(file)).unwrap(), expected);
    }
    assert_eq!(run(&["-o", "o.parquet", "-c", "SELECT 7 AS n"]).0, 0);
    let (code, _, errors) = run(&["-o", "o.parquet", "-c", "SELECT n + 1 AS n FROM 'o.parquet'; SELECT 0"]);
    assert!(code == 1 && errors.contains("only one result"), "{errors}");
    assert_eq!(run(&["--format", "csv", "-c", "FROM 'o.parquet'"]).1, "n\n8\n");
}

#[test]
fn a_failed_query_leaves_the_output_file_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("o.csv"), "precious").unwrap();
    let sql = "SELECT 1 // (range - 200000) FROM range(300000)";
    assert_eq!(rddql_in(folder.path(), &["-o", "o.csv", "-c", sql], "").0, 1);
    assert_eq!(fs::read_to_string(folder.path().join("o.csv")).unwrap(), "precious");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
