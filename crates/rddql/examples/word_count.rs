//! Counts the words of a text file: `cargo run --release --example word_count FILE`.

use std::io::{BufWriter, Write};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: word_count FILE")?;
    let session = rddql::Session::new()?;
    let words =
        session.context().text_file(path)?.flat_map(|line| Vec::from_iter(line.split_whitespace().map(str::to_owned)));
    let counts = words.map(|word| (word, 1u64)).reduce_by_key(|a, b| a + b);

    let mut out = BufWriter::new(std::io::stdout().lock());
    for pair in counts.sort_by_key().to_local_iterator()? {
        let (word, count) = pair?;
        writeln!(out, "{word}\t{count}")?;
    }
    Ok(out.flush()?)
}
