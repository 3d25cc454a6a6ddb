//! Dialects, and the shapes that spreadsheets give a table.

use std::io::Write;

use super::{LATE, many};
use crate::support::Database;

const CLEAN: [&str; 4] = ["id BIGINT, item VARCHAR, price DOUBLE", "1|bolt|1.5", "2|nut, hex|20.0", "3|NULL|-0.25"];

#[test]
fn untidy_files_read_as_the_clean_one_does() {
    let db = Database::new();
    for text in [
        "id,item,price\n1,bolt,1.5\n2,\"nut, hex\",20\n3,,-0.25",
        "\u{feff}id,item,price\r\n1,bolt,1.5\r\n2,\"nut, hex\",20\r\n3,,-0.25\r\n",
        "id,item,price\r1,bolt,1.5\r2,\"nut, hex\",20\r3,,-0.25\r",
        "id,item,price\r\n1,bolt,1.5\n2,\"nut, hex\",20\r\n3,,-0.25\n",
        "\n\nid,item,price\n\n1,bolt,1.5\n   \n2,\"nut, hex\",20\n3,,-0.25\n\n",
        "id;item;price\n1;bolt;1,5\n2;nut, hex;20\n3;;-0,25\n",
        "sep=;\nid;item;price\n1;bolt;1,5\n2;nut, hex;20\n3;;-0,25\n",
        "id\titem\tprice\n1\tbolt\t1.5\n2\tnut, hex\t20\n3\t\t-0.25\n",
        "id|item|price|\n1|bolt|1.5|\n2|nut, hex|20|\n3||-0.25|\n",
        "id,item,price\n1,bolt,1.5,\n2,\"nut, hex\",20,\n3,,-0.25,\n",
        "id, item, price\n1, bolt, 1.5\n2, \"nut, hex\", 20\n3, , -0.25\n",
        "id ,item ,price \n 1 ,bolt, 1.5\n2,\"nut, hex\",2e1 \n3,,\u{2212}0.25\n",
        "\"id\",\"item\",\"price\"\n\"1\",\"bolt\",\"1.5\"\n\"2\",\"nut, hex\",\"20\"\n\"3\",,\"-0.25\"\n",
    ] {
        db.put("a.csv", text);
        assert_eq!(db.table("FROM '@a.csv'"), CLEAN, "{text:?}");
        db.warns(&[]);
    }
    db.put("a.csv", "id,item,price\n\n1,bolt,1.5\n   \n2,\"nut, hex\",20\n,,\n3,,-0.25\n , ,\n\n");
    assert_eq!(db.table("FROM '@a.csv'"), CLEAN);
    db.warns(&["only delimiters"]);
}

#[test]
fn titles_are_skipped_with_a_warning() {
    let db = Database::new();
    for title in ["Sales\n\n", "Sales,,\n,,\n", "Exported,2024-01-31\nBy,Ann\n", "# a, b, c\n", ",Parts,\n"] {
        db.put("a.csv", format!("{title}id,item,price\n1,bolt,1.5\n2,\"nut, hex\",20\n3,,-0.25\n"));
        assert_eq!(db.table("FROM '@a.csv'"), CLEAN, "{title:?}");
        db.warns(&["title", "skip"]);
    }
}

#[test]
fn headers() {
    let db = Database::new();
    for (text, expected) in [
        ("1,a\n2,b\n", &["column0 BIGINT, column1 VARCHAR", "1|a", "2|b"][..]),
        ("a,b\nc,d\n", &["a VARCHAR, b VARCHAR", "c|d"]),
        (",n,N\n0,1,2\n", &["column0 BIGINT, n BIGINT, N_1 BIGINT", "0|1|2"]),
        ("land,2019,2020\nFR,5,6\n", &["land VARCHAR, 2019 BIGINT, 2020 BIGINT", "FR|5|6"]),
        ("a,b\n", &["a VARCHAR, b VARCHAR"]),
        ("n\r\n1\r\n\r\n2\r\n", &["n BIGINT", "1", "NULL", "2"]),
        ("tags\na|b\nc|d\n", &["tags VARCHAR", "a|b", "c|d"]),
    ] {
        db.put("a.csv", text);
        assert_eq!(db.table("FROM '@a.csv'"), expected, "{text:?}");
    }
    db.warns(&["first row is taken for values"]);
}

#[test]
fn a_space_after_each_delimiter_is_dropped_also_beside_quoted_fields() {
    let db = Database::new();
    db.put("spaced.csv", "id, name, city\n1,\"Lee, Ann\", Oslo\n2, Bo, Rome\n");
    assert_eq!(db.rows("SELECT name || '|' || city FROM '@spaced.csv'"), ["Lee, Ann|Oslo", "Bo|Rome"]);
}

#[test]
fn quotes_and_spaces_in_text_are_kept() {
    let db = Database::new();
    db.put("a.csv", "n,s\n1,5\" nail\n2,\"a \"\"b\"\"\r\nc\"\n3,\"x\" y\n4, lead \n5,\"\"\n6,NA\n");
    assert_eq!(db.rows("SELECT s FROM '@a.csv'"), ["5\" nail", "a \"b\"\r\nc", "\"x\" y", " lead ", "", "NA"]);
    db.put("b.csv", "n,s\n1,\"say \\\"hi, you\\\"\"\n2,\"C:\\dir\"\n");
    assert_eq!(db.rows("SELECT s FROM '@b.csv'"), ["say \"hi, you\"", "C:\\dir"]);
    db.put("c.csv", "n,s\n1,\"C:\\\"\n2,\"D:\\\"\n");
    assert_eq!(db.rows("SELECT s FROM '@c.csv'"), ["C:\\", "D:\\"]);
}

#[test]
fn options() {
    let db = Database::new();
    db.put("a.txt", "junk\n007:'a:b':-:1.234\n8:c:x\n::\n");
    let options = "delim = ':', quote = '''', skip = 1, header = false, nullstr = '-', null_padding = true, \
        decimal_separator = ',', types = {'column0': 'SMALLINT'}";
    assert_eq!(
        db.table(&format!("FROM read_csv('@a.txt', {options})")),
        ["column0 SMALLINT, column1 VARCHAR, column2 VARCHAR, column3 BIGINT", "7|a:b|NULL|1234", "8|c|x|NULL"]
    );
    db.put("b.csv", "a,b\n1,2.5\n,\n");
    assert_eq!(
        db.table("FROM read_csv('@b.csv', all_varchar := true, keep_empty_rows := true)"),
        ["a VARCHAR, b VARCHAR", "1|2.5", "NULL|NULL"]
    );
    db.fails("FROM read_csv('@b.csv', types = ['INT', 'INT'])", &["line 2", "\"b\"", "'2.5'", "INTEGER"]);
    db.fails("FROM read_csv('@b.csv', types = {'c': 'INT'})", &["unknown column \"c\""]);
    db.fails("FROM read_csv('@b.csv', ignore_errors = true)", &["unknown option", "nullstr"]);
}

#[test]
fn what_has_no_safe_reading_is_an_error_with_its_line() {
    let db = Database::new();
    for (text, words) in [
        (&b"a,b\n1,2\n3,4,5\n6,7\n"[..], &["line 3", "too many fields"][..]),
        (b"a,b\n1,2\n3,4,\n6,7\n", &["line 3", "too many fields"]),
        (b"price\n1,25\n12,50\n", &["line 2", "too many fields"]),
        (b"a,b\n1,2\n3\n6,7\n", &["line 3", "too few fields", "null_padding"]),
        (b"a,b\n1,\"x\n2,y\n", &["line 2", "quote"]),
        (b"a,b\n1,\"x\n2,\"y\"\n3,z\n", &["line 2", "quote"]),
        (b"a,b\n1,x\n2,cr\xe8me\n", &["line 3", "UTF-8", "encoding"]),
        (b"a\0,\0b\0\n\0", &["UTF-16"]),
        (b"", &["empty"]),
    ] {
        db.put("a.csv", text);
        db.fails("FROM '@a.csv'", words);
    }
}

#[test]
fn encodings_and_compression() {
    let db = Database::new();
    let text = "n,s\n1,crème €\n";
    db.put("marked.csv", format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    db.put("western.csv", b"n,s\n1,cr\xe8me \x80\n");
    db.rows("COPY (FROM '@marked.csv') TO '@a.csv.gz'");
    db.rows("COPY (FROM '@marked.csv') TO '@a.tsv.zst'");
    for source in ["'@marked.csv'", "read_csv('@western.csv', encoding = 'cp1252')", "'@a.csv.gz'", "'@a.tsv.zst'"] {
        assert_eq!(db.rows(&format!("FROM {source}")), ["1|crème €"]);
    }
    let whole = std::fs::read(db.folder.path().join("a.csv.gz")).unwrap();
    db.put("cut.csv.gz", &whole[..whole.len() - 6]);
    db.fails("FROM '@cut.csv.gz'", &["cut.csv.gz"]);
}

#[test]
fn a_file_that_changes_during_a_query_is_refused() {
    let db = Database::new();
    let path = db.put("a.csv", "n\n1\n");
    let query = db.query(&db.placed("FROM '@a.csv'"));
    std::fs::File::options().append(true).open(path).unwrap().write_all(b"2\n").unwrap();
    assert!(query.collect().unwrap_err().to_string().contains("changed during the query"));
}

#[test]
fn a_backslash_is_understood_however_late_it_comes() {
    let db = Database::new();
    db.put("a.csv", many("n,s\n", |row| if row == LATE { r#"2,"say \"hi\"""# } else { "1,x" }.into()));
    assert_eq!(db.rows("SELECT s FROM '@a.csv' WHERE n = 2"), ["say \"hi\""]);
}

#[test]
fn a_limit_does_not_change_what_a_point_means() {
    let db = Database::new();
    db.put("a.csv", many("s,n\n", |row| if row == LATE { "y,1.234.567" } else { "x,1.234" }.into()));
    assert_eq!(db.rows("SELECT n FROM '@a.csv' LIMIT 1"), ["1234"]);
    db.warns(&["\"n\"", "thousands separators"]);
}

#[test]
fn options_name_the_columns() {
    let db = Database::new();
    db.put("a.csv", "1,2\n3,4\n");
    assert_eq!(db.table("FROM read_csv('@a.csv', names = ['a'])")[0], "a BIGINT, column1 BIGINT");
    assert_eq!(db.table("FROM read_csv('@a.csv', columns = {'a': 'TEXT', 'b': 'INT'})")[0], "a VARCHAR, b INTEGER");
}
