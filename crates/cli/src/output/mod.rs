//! Where results go, and in which format.

mod file;
mod line;
mod markdown;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use clap::ValueEnum;
use file::OutputFile;
use rddql::{Preview, Query, TextFormat, printable};

use crate::failure::Failure;
use crate::progress::Progress;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    #[value(aliases = ["box", "duckbox"])]
    Table,
    Csv,
    Json,
    Jsonl,
    Markdown,
    Line,
    /// CSV that continues a file with the same header.
    #[value(skip)]
    CsvRows,
}

impl Format {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    pub fn names() -> Vec<String> {
        Self::value_variants().iter().map(|format| format.name()).collect()
    }

    /// Runs a query and writes all of its result. One that fails before its first row writes nothing.
    fn write(self, query: &Query, out: impl Write) -> Result<(), Failure> {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        let mut encode = |format| query.encoded(format)?.try_for_each(|bytes| Ok(out.write_all(&bytes?)?));
        match self {
            Self::Csv => encode(TextFormat::Csv),
            Self::CsvRows => encode(TextFormat::CsvRows),
            Self::Json => encode(TextFormat::Json),
            Self::Jsonl => encode(TextFormat::JsonLines),
            _ if query.is_explanation() => Ok(out.write_all(query.explanation()?.as_bytes())?),
            Self::Table => query.write_table(&mut out),
            Self::Markdown => markdown::write(query, &mut out),
            Self::Line => line::write(query, &mut out),
        }
        .and(out.flush().map_err(Failure::from))
    }
}

pub struct Output {
    pub format: Format,
    /// The most rows of a table on a terminal.
    pub max_rows: usize,
    file: Option<OutputFile>,
    has_hinted: bool,
}

impl Output {
    pub fn new(format: Format, file: Option<PathBuf>) -> Self {
        Self { format, max_rows: Preview::DEFAULT_ROWS, file: file.map(OutputFile::new), has_hinted: false }
    }

    pub fn redirect(&mut self, file: Option<PathBuf>) {
        self.file = file.map(OutputFile::new);
    }

    /// Where results go, unless that is standard output.
    pub fn path(&self) -> Option<&PathBuf> {
        self.file.as_ref().map(|file| &file.path)
    }

    /// Runs a query and prints its result, if it has one.
    pub fn print(&mut self, query: &Query, progress: Progress) -> Result<(), Failure> {
        // A plan in JSON, DOT or HTML is printed as it is, whatever the format of rows.
        let format = if query.is_document() { Format::Table } else { self.format };
        match &mut self.file {
            _ if !query.has_result() => Ok(()),
            Some(file) => file.write(query, format),
            None => {
                let mut out = Stdout { progress, is_terminal: io::stdout().is_terminal() };
                if format != Format::Table || !out.is_terminal || query.is_explanation() {
                    return format.write(query, out);
                }
                let preview = query.attempt(|query| query.preview(self.max_rows))?.for_terminal();
                out.progress.stop();
                writeln!(io::stdout(), "{preview}")?;
                if preview.omits_columns() && !std::mem::replace(&mut self.has_hinted, true) {
                    writeln!(io::stderr(), "hint: .mode line shows every column")?;
                }
                Ok(())
            }
        }
    }
}

/// Standard output, which clears the progress bar out of its way, and gives a terminal nothing to obey.
struct Stdout {
    progress: Progress,
    is_terminal: bool,
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.progress.stop();
        if !self.is_terminal {
            return io::stdout().write(bytes);
        }
        // Every format writes whole characters.
        let lines = Vec::from_iter(String::from_utf8_lossy(bytes).split('\n').map(|it| printable(it).into_owned()));
        io::stdout().write_all(lines.join("\n").as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
