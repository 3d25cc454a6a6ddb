//! Files that are read in parallel pieces, with values that mislead a reader that starts in the middle.

use fastrand::Rng;

use crate::support::Database;

const ROWS: usize = 6000;

fn notes(random: &mut Rng, parts: &[&str]) -> Vec<String> {
    let note = |_| {
        let len = if random.u16(..2000) == 0 { 40_000 } else { random.usize(1..60) };
        (0..len).map(|_| *random.choice(parts).unwrap()).collect()
    };
    (0..ROWS).map(note).collect()
}

fn check(db: &Database, name: &str, notes: &[String]) {
    let expected: Vec<_> = notes.iter().enumerate().map(|(row, note)| format!("{row}|{note}")).collect();
    assert!(db.rows(&format!("SELECT n, note FROM '@{name}'")) == expected);
    assert_eq!(db.rows(&format!("SELECT count(*) FROM '@{name}'")), [ROWS.to_string()]);
}

#[test]
fn quoted_line_ends_never_start_a_record() {
    let (db, mut random) = (Database::new(), Rng::with_seed(6));
    for parts in [
        &["7,looks like a row\n"][..],
        &["\"", ",", "\n", "\r\n", "é", "\",\"", "1,\"x\"\n"],
        &["\n,,,,,,\n", "\"\n\""],
    ] {
        for line_end in ["\n", "\r\n"] {
            let notes = notes(&mut random, parts);
            let row = |(row, note): (usize, &String)| format!("{row},\"{}\"{line_end}", note.replace('"', "\"\""));
            db.put("a.csv", format!("n,note{line_end}{}", notes.iter().enumerate().map(row).collect::<String>()));
            check(&db, "a.csv", &notes);
        }
    }
}

#[test]
fn nested_objects_never_start_a_record() {
    let (db, mut random) = (Database::new(), Rng::with_seed(7));
    let notes = notes(&mut random, &["},{\"n\":1}", "\\", "é", "]"]);
    let object = |(row, note): (usize, &String)| {
        format!(
            "{{\"n\":{row},\"in\":[{{\"n\":1}},\n{{\"n\":2}},{{\"n\":3}}],\"note\":\"{}\"}}",
            note.replace('\\', "\\\\").replace('"', "\\\"")
        )
    };
    let objects: Vec<_> = notes.iter().enumerate().map(object).collect();
    for text in [objects.join("\n"), objects.concat(), format!("[{}]", objects.join(","))] {
        db.put("a.json", text);
        check(&db, "a.json", &notes);
    }
}

#[test]
fn a_late_error_has_its_line() {
    let db = Database::new();
    db.put(
        "a.csv",
        super::many("n,note\n", |row| format!("{row},\"a\nb\"{}", if row == super::LATE { ",c" } else { "" })),
    );
    db.fails("SELECT count(*) FROM '@a.csv'", &[&format!("line {}", 2 * super::LATE + 2), "too many fields"]);
}
