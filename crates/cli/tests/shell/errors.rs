//! Errors point at their cause.

use std::fs;

use crate::{rddql, rddql_in};

#[test]
fn a_script_stops_at_its_first_error_and_points_at_it() {
    let script = "SELECT 1 AS a;\n.mode jsonl\n\nSELECT '日本',\n\tamout FROM (SELECT 1 AS amount);\nSELECT 3";
    let expected = "\
error: unknown column \"amout\"
  stdin:5:2 |  amout FROM (SELECT 1 AS amount);
            |  ^^^^^
  hint: did you mean \"amount\"?
";
    assert_eq!(rddql(&["--format", "csv"], script), (1, "a\n1\n".into(), expected.into()));
}

#[test]
fn each_kind_of_misspelling_is_blamed_and_mended() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("data")).unwrap();
    fs::write(folder.path().join("data/sales.csv"), "a\n1\n").unwrap();
    let cases = [
        ("selct 1", "selct", "SELECT"),
        ("SELECT * FORM nation", "FORM", "FROM"),
        ("SELECT n_name FORM nation", "FORM", "FROM"),
        ("FROM nation WHER n_name = 'x'", "WHER", "WHERE"),
        ("SELECT n_name FROM nation GRUOP BY n_name", "GRUOP", "GROUP"),
        ("FROM nation JION region ON true", "JION", "JOIN"),
        ("FROM nation ORDER BY n_name LIMT 3", "LIMT", "LIMIT"),
        ("CREATE TABEL t AS SELECT 1", "TABEL", "TABLE"),
        ("SELECT n_nam FROM nation", "n_nam", "n_name"),
        ("FROM natoin", "natoin", "nation"),
        ("SELECT uper('a')", "uper", "upper"),
        ("FROM 'data/sale.csv'", "'data/sale.csv'", "data/sales.csv"),
        ("FROM 'dta/sales.csv'", "'dta/sales.csv'", "data/sales.csv"),
        (".tabels", ".tabels", ".tables"),
        (".mode cvs", "cvs", "csv"),
        (".schema natoin", "natoin", "nation"),
    ];
    for (sql, blamed, meant) in cases {
        let (code, _, errors) = rddql_in(folder.path(), &["--tpch", "0.001", "-c", sql], "");
        let [_, quoted, carets, hint] = Vec::from_iter(errors.lines())[..] else { panic!("{sql}: {errors}") };
        let marked: String = quoted.chars().zip(carets.chars()).filter(|it| it.1 == '^').map(|it| it.0).collect();
        assert_eq!((code, marked.as_str(), hint), (1, blamed, &*format!("  hint: did you mean \"{meant}\"?")));
    }
}

#[test]
fn a_right_word_is_not_blamed_for_other_syntax() {
    for sql in ["SELECT 1 +", "SELECT (1 FROM nation", "SELECT id FROM orders items extra"] {
        let (code, _, errors) = rddql(&["-c", sql], "");
        assert!(
            code == 1 && errors.starts_with("error: syntax error: expected") && !errors.contains("hint"),
            "{errors}"
        );
    }
}

#[test]
fn an_error_names_the_file_and_line_of_its_statement() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("outer.sql"), "SELECT 1;\n.read inner.sql\n").unwrap();
    fs::write(folder.path().join("inner.sql"), "\u{feff}-- a remark\r\n\r\nSELECT 1 // range\r\nFROM range(1);")
        .unwrap();
    let (code, _, errors) = rddql_in(folder.path(), &["-f", "outer.sql"], "");
    assert!(code == 1 && errors.starts_with("error: division by zero\n  inner.sql:3:1 | SELECT 1 //"), "{errors}");
    fs::write(folder.path().join("inner.sql"), ".read outer.sql").unwrap();
    assert!(rddql_in(folder.path(), &["-f", "outer.sql"], "").2.contains("nested more than"));
}

#[test]
fn an_error_gives_the_terminal_nothing_to_obey() {
    let (_, _, errors) = rddql(&["-c", "SELECT \"\x1b[2J\""], "");
    assert!(errors.matches("\\u001b[2J").count() == 3 && !errors.contains('\x1b'), "{errors}");
}

#[test]
fn a_missing_path_and_a_bad_flag_have_their_own_exit_codes() {
    let (code, _, errors) = rddql(&["no-such-folder", "-c", "SELECT 1"], "");
    assert!(code == 1 && errors.contains("no-such-folder"), "{errors}");
    for flags in [&["--threads", "0"], &["--format", "xml"], &["--param", "city"]] {
        assert_eq!(rddql(flags, "").0, 2);
    }
}
