//! Damaged files give an error that names the file, or else some rows, and never a panic.

use std::fs;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use fastrand::Rng;
use rddql_expr::{Comparison, Error, Result};

use crate::decoding::{random_column, random_properties};
use crate::support::{Query, Written, groups_of, ints, write};

fn read_as(file: &Written, bytes: &[u8], limit: i128) -> Result<usize> {
    fs::write(&file.path, bytes).unwrap();
    let table = crate::support::open(&file.path)?;
    (0..table.columns().len()).for_each(|column| drop(table.statistics(column)));
    let query = Query::of(&table);
    let query = if table.columns() == file.table.columns() { query.compare(0, Comparison::Lt, limit) } else { query };
    Ok(query.try_run(1)?.rows().len())
}

#[test]
fn changed_bytes_never_panic() {
    let mut refusals = 0;
    for seed in 0..48 {
        let mut rng = Rng::with_seed(seed);
        let columns = [ints((0..200).map(|row| row % 50)), random_column(&mut rng, seed as usize % 12, 200)];
        let file = write(&columns, random_properties(&mut rng));
        let original = fs::read(&file.path).unwrap();
        for _ in 0..100 {
            let mut bytes = original.clone();
            for _ in 0..rng.usize(1..4) {
                let byte = rng.u8(..);
                bytes[rng.usize(..original.len())] = rng.choice([0, 0xff, byte]).unwrap();
            }
            match read_as(&file, &bytes, rng.choice([2, 40, 50]).unwrap()) {
                Ok(_) | Err(Error::Unsupported { .. }) => {}
                Err(Error::File { .. }) => refusals += 1,
                Err(other) => panic!("seed {seed}: {other}"),
            }
        }
    }
    assert!(refusals > 1000, "{refusals}");
}

#[test]
fn a_cut_file_is_refused() {
    let file = write(&[ints(0..1000)], groups_of(1000));
    let bytes = fs::read(&file.path).unwrap();
    for len in [0, 3, 8, 100, bytes.len() - 1] {
        assert!(matches!(read_as(&file, &bytes[..len], 1000), Err(Error::File { .. })), "{len}");
    }
    // The footer that was read before is of a longer file.
    fs::write(&file.path, &bytes[..100]).unwrap();
    assert!(matches!(Query::of(&file.table).try_run(1), Err(Error::File { .. })));
}

#[test]
fn text_must_be_utf8() {
    for (dictionary, padding) in [(true, 0), (false, 0), (false, 200)] {
        let texts: ArrayRef = Arc::new(StringArray::from(vec!["a".into(), "m".repeat(padding) + "marker", "z".into()]));
        let file = write(&[ints(0..3), texts], groups_of(10).set_dictionary_enabled(dictionary));
        let mut bytes = fs::read(&file.path).unwrap();
        let marker = bytes.windows(6).position(|window| window == b"marker").unwrap();
        bytes[marker + 5] = 0xc3;
        assert!(read_as(&file, &bytes, 3).unwrap_err().to_string().contains("UTF-8"));
    }
}
