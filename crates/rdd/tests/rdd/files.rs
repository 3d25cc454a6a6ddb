//! Files and programs as the ends of a lineage.

use std::fs;
use std::process::Command;

use rddql_rdd::Error;

use crate::context;

#[test]
fn every_line_is_read_once_wherever_the_partitions_cut() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let lines = Vec::from_iter((0..400_000).map(|_| "é".repeat(rng.usize(..8))));
    let text = lines.iter().map(|line| format!("{line}{}", if rng.bool() { "\n" } else { "\r\n" })).collect::<String>();
    fs::write(folder.path().join("a.txt"), format!("\u{feff}{text}last")).unwrap();
    fs::write(folder.path().join("empty.txt"), "").unwrap();
    fs::write(folder.path().join("_SUCCESS"), "not data").unwrap();
    for path in [folder.path().into(), folder.path().join("*.txt")] {
        let rdd = context().text_file(path).unwrap();
        assert!(rdd.num_partitions().unwrap() > 3);
        assert!(rdd.collect().unwrap().iter().eq(lines.iter().chain([&"last".to_owned()])));
    }
}

#[test]
fn files_are_read_whole_or_as_records_and_faults_name_them() {
    let (folder, context) = (tempfile::tempdir().unwrap(), context());
    let path = folder.path().join("bytes");
    fs::write(&path, b"ab\xffd").unwrap();
    assert_eq!(context.binary_files(&path).unwrap().collect().unwrap(), [(path.clone(), b"ab\xffd".to_vec())]);
    assert_eq!(context.binary_records(&path, 2).unwrap().collect().unwrap(), [b"ab", b"\xffd"]);
    let (lines, records) = (context.text_file(&path).unwrap(), context.binary_records(&path, 3).unwrap());
    let mut failures = vec![lines.count(), records.count(), context.whole_text_files(&path).unwrap().count()];
    fs::write(&path, "changed").unwrap();
    failures.extend([lines.count(), context.text_file(path.join("missing")).map(|_| 0)]);
    assert!(failures.into_iter().all(|failure| failure.unwrap_err().to_string().contains("bytes")));
}

#[test]
fn a_saved_folder_appears_whole_or_not_at_all() {
    let (parent, context) = (tempfile::tempdir().unwrap(), context());
    let (folder, numbers) = (parent.path().join("out"), context.range(0..100, 3));
    assert!(numbers.try_map(|n| if n == 99 { Err("late") } else { Ok(n) }).save_as_text_file(&folder).is_err());
    assert_eq!(parent.path().read_dir().unwrap().count(), 0);
    numbers.save_as_text_file(&folder).unwrap();
    assert!(matches!(context.range(0..1, 1).save_as_text_file(&folder), Err(Error::Invalid(_))));
    let read = context.text_file(&folder).unwrap().try_map(|line| line.parse::<i64>());
    assert_eq!(read.collect().unwrap(), Vec::from_iter(0..100));
}

#[test]
fn a_pipe_gives_what_its_program_prints_or_its_failure() {
    let numbers = context().range(0..4, 2);
    assert_eq!(numbers.pipe(|| Command::new("cat")).collect().unwrap(), ["0", "1", "2", "3"]);
    assert!(numbers.pipe(|| Command::new("false")).collect().unwrap_err().to_string().starts_with("false failed"));
}
