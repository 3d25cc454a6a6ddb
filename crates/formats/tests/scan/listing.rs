//! Files, folders and globs.

use std::fs;
use std::path::Path;

use rddql_formats::discover;
use tempfile::TempDir;

use crate::support::{Query, groups_of, ints, open, write_to};

/// A folder of Parquet files, whatever their names, each holding its place in the list.
fn folder(files: &[&str]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (place, file) in files.iter().enumerate() {
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        write_to(&path, &[ints([place as i64])], groups_of(1));
    }
    folder
}

fn places(path: &Path) -> Vec<i128> {
    Query::of(&open(path).unwrap()).run().rows().iter().map(|row| row[0].as_int().unwrap()).collect()
}

fn refusal(path: &Path) -> String {
    open(path).err().unwrap().to_string()
}

#[test]
fn folders_and_globs_give_their_visible_files_in_order() {
    let root = folder(&["b.parquet", "a.PARQUET", "sub/c.parquet", "_x.parquet", "_tmp/d.parquet", "notes.txt"]);
    assert_eq!(places(root.path()), [1, 0, 2]);
    assert_eq!(places(&root.path().join("*.parquet")), [0]);
    assert_eq!(places(&root.path().join("**/*.parquet")), [0, 2]);
    assert_eq!(places(&root.path().join("_tmp/*")), [4]);
}

#[test]
fn what_cannot_be_read_right_is_refused() {
    let root = folder(&[
        "mixed/a.csv",
        "mixed/b.parquet",
        "delta/_delta_log/0.json",
        "delta/a.parquet",
        "ice/data/a.parquet",
        "ice/metadata/v1.metadata.json",
    ]);
    assert!(refusal(&root.path().join("mixed")).contains("a.csv"));
    assert!(refusal(&root.path().join("delta")).contains("Delta"));
    assert!(refusal(&root.path().join("delta/*.parquet")).contains("Delta"));
    assert!(refusal(&root.path().join("ice/data")).contains("Iceberg"));
    assert!(refusal(&root.path().join("missing.parquet")).contains("missing.parquet"));
    assert!(refusal(&root.path().join("*.parquet")).contains("no data file"));
}

#[test]
fn tables_are_named_by_their_stems() {
    let root = folder(&["a.csv.gz", "b.v2.parquet", "c/part.parquet", ".d.parquet", "README.md"]);
    let names = |path: &Path| discover(path).unwrap().into_iter().map(|(name, _)| name).collect::<Vec<_>>();
    assert_eq!(names(root.path()), ["a", "b.v2", "c"]);
    assert_eq!(names(&root.path().join("a.csv.gz")), ["a"]);

    fs::write(root.path().join("A.parquet"), "").unwrap();
    let clash = discover(root.path()).unwrap_err().to_string();
    assert!(clash.contains("A.parquet") && clash.contains("a.csv.gz"), "{clash}");
}
