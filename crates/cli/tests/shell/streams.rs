//! Pipes that close, devices that fill, and signals.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::Command;

use crate::{ENDLESS, piped};

#[test]
fn every_format_streams_and_ends_quietly_when_its_reader_leaves() {
    for format in ["table", "csv", "json", "jsonl", "markdown", "line"] {
        let mut child = piped(&["--format", format, "-c", "FROM range(10000000000)"]).spawn().unwrap();
        assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().take(10).count(), 10);
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()), "{format}");
    }
}

#[test]
fn a_full_device_is_an_error() {
    for args in
        [&["-c", "SELECT 1"][..], &["--format", "csv", "-c", "SELECT 1"], &["-o", "/dev/full", "-c", "SELECT 1"]]
    {
        let output = piped(args).stdout(File::create("/dev/full").unwrap()).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && errors.contains("No space left"), "{errors}");
    }
}

#[test]
fn ctrl_c_ends_a_script_and_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    for rest in [
        String::new(),
        format!("{ENDLESS};"),
        format!("\n.output o.csv\n{ENDLESS};"),
        format!("COPY ({ENDLESS}) TO 'o.parquet';"),
    ] {
        let mut child = piped(&["--format", "jsonl"]).current_dir(&folder).spawn().unwrap();
        let (mut input, mut out) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        // The answer comes while the input is still open.
        writeln!(input, "SELECT 1 AS n;{rest}").unwrap();
        assert_eq!(out.next().unwrap().unwrap(), "{\"n\":1}");
        std::thread::sleep(std::time::Duration::from_millis(100));
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
        assert_eq!((child.wait().unwrap().code(), fs::read_dir(&folder).unwrap().count()), (Some(130), 0), "{rest}");
    }
}
