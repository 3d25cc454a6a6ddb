//! JSON Lines and arrays.

use super::{LATE, many};
use crate::support::Database;

#[test]
fn layouts_read_alike() {
    let db = Database::new();
    for text in [
        "{\"n\":1,\"s\":\"é\\\"\"}\n{\"n\":2}\n",
        "\u{feff}{ \"n\" : 1 , \"\\u0073\": \"\\u00e9\\\"\" }\r\n\r\n  \r\n{\"s\": null, \"n\": 2,}",
        "[\n  {\n    \"n\": 1,\n    \"s\": \"é\\\"\"\n  },\n  {\"n\": 2}\n]\n",
    ] {
        db.put("a.json", text);
        assert_eq!(db.table("FROM '@a.json'"), ["n BIGINT, s VARCHAR", "1|é\"", "2|NULL"], "{text}");
    }
}

#[test]
fn types_nest_and_a_mixture_stays_text() {
    let db = Database::new();
    db.put(
        "a.jsonl",
        r#"{"l": [1, 2.5], "o": {"a": [{"b": true}]}, "d": "2024-01-31", "id": "12", "any": 1, "big": 18446744073709551617}
           {"l": [], "o": {"c": "x", "a": null}, "d": null, "id": "13", "any": {"k": [1]}, "f": "NaN"}
           {"l": null, "o": null, "any": "x", "f": 1e2}"#,
    );
    assert_eq!(
        db.table("FROM '@a.jsonl'"),
        [
            "l DOUBLE[], o STRUCT(a STRUCT(b BOOLEAN)[], c VARCHAR), d DATE, id VARCHAR, any VARCHAR, big HUGEINT, f DOUBLE",
            "[1.0, 2.5]|{'a': [{'b': true}], 'c': NULL}|2024-01-31|12|1|18446744073709551617|NULL",
            "[]|{'a': NULL, 'c': x}|NULL|13|{\"k\": [1]}|NULL|nan",
            "NULL|NULL|NULL|NULL|x|NULL|100.0",
        ]
    );
}

#[test]
fn late_keys_and_shapes_are_found() {
    let db = Database::new();
    let late = r#"{"n": 0.5, "o": {"a": 1, "b": 2}, "e": [3], "coupon": "X"}"#;
    db.put("a.jsonl", many("", |row| if row == LATE { late.into() } else { r#"{"n":0,"o":{"a":0},"e":null}"#.into() }));
    assert_eq!(db.rows("SELECT sum(n) FROM '@a.jsonl'"), ["0.5"]);
    assert_eq!(db.rows("SELECT max(coupon), max(o.b), max(e[1]) FROM '@a.jsonl'"), ["X|2|3"]);
    assert_eq!(db.rows("FROM '@a.jsonl' WHERE n > 0"), ["0.5|{'a': 1, 'b': 2}|[3]|X"]);
}

#[test]
fn objects_with_ever_new_keys_are_maps() {
    let db = Database::new();
    db.put("a.jsonl", (0..500).map(|row| format!("{{\"m\": {{\"k{row}\": {row}}}}}\n")).collect::<String>());
    assert_eq!(db.table("FROM '@a.jsonl' OFFSET 499"), ["m MAP(VARCHAR, BIGINT)", "{k499=499}"]);
}

#[test]
fn broken_json_is_an_error_with_its_line() {
    let db = Database::new();
    for (text, words) in [
        ("{\"a\": 1}\n{\"a\": 2\n{\"a\": 3}\n", &["line 3", "a comma"][..]),
        ("{\"a\": 1}\n{\"a\": \"x", &["line 2", "closing quote"]),
        ("{\"a\": 1}\n{\"a\": tru}\n", &["line 2", "'tru'"]),
        ("{\"a\": 1}\n{\"a\": 1, \"a\": 2}\n", &["line 2", "twice"]),
        ("{\"a\": \"\\x\"}\n", &["line 1", "escape"]),
        ("[{\"a\": 1},\n{\"a\": 2}", &["line 2", "ends without"]),
        ("[{\"a\": 1},", &["ends without"]),
        ("[{\"a\": 1}]\n[{\"a\": 2}]", &["line 2", "after the array"]),
        ("// note\n{\"a\": 1}\n", &["line 1", "an object"]),
        ("[]", &["empty"]),
    ] {
        db.put("a.json", text);
        db.fails("FROM '@a.json'", words);
    }
    db.put("deep.json", format!("{{\"a\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000)));
    assert_eq!(db.rows("SELECT count(a) FROM '@deep.json'"), ["1"]);
}
