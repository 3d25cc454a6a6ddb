//! The file of `-o` and `.output`. It is replaced only once the first result is whole, so a query that fails, or that
//! reads that very file, loses nothing. Later results are added to it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rddql::{Error, FileFormat, Query};

use super::Format;
use crate::failure::{Failure, at_path};

pub struct OutputFile {
    pub path: PathBuf,
    /// The names of the columns of the last result, once there is one.
    header: Option<Vec<String>>,
}

impl OutputFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, header: None }
    }

    /// `otherwise` is the format for an extension that names none.
    pub fn write(&mut self, query: &Query, otherwise: Format) -> Result<(), Failure> {
        let extension = self.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let format = match extension.as_str() {
            _ if rddql::is_url(&self.path) => None,
            _ if query.is_document() => Some(otherwise),
            "csv" => Some(Format::Csv),
            "json" => Some(Format::Json),
            "jsonl" | "ndjson" => Some(Format::Jsonl),
            "md" | "markdown" => Some(Format::Markdown),
            "xls" | "xlsx" => return Err(Error::unsupported("writing a spreadsheet").into()),
            _ => FileFormat::of_path(&self.path).is_none().then_some(otherwise),
        };
        let header = || Some(Vec::from_iter(query.columns().iter().map(|(name, _)| name.clone())));
        let adds_to_csv = format == Some(Format::Csv) && self.header.is_some();
        let continues = adds_to_csv && self.header == header();
        if adds_to_csv && !continues {
            writeln!(io::stderr(), "warning: the file gets a second header, since this result has other columns")?;
        }
        match continues.then_some(Format::CsvRows).or(format) {
            Some(format) => self.write_text(query, format).map_err(|failure| match failure {
                Failure::Stdout(cause) => at_path(&self.path)(cause).into(),
                other => other,
            })?,
            None if self.header.is_some() => {
                let full = Error::invalid(format_args!("{} can hold only one result", self.path.display()));
                return Err(full.with_hint("use COPY or .output for each file".to_string()).into());
            }
            None => query.write(&self.path)?,
        }
        self.header = header();
        Ok(())
    }

    fn write_text(&self, query: &Query, format: Format) -> Result<(), Failure> {
        let existing = fs::metadata(&self.path).ok();
        if self.header.is_some() || existing.as_ref().is_some_and(|found| !found.is_file()) {
            return format.write(query, File::options().append(true).open(&self.path)?);
        }
        let target = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        let create = |path: &Path| File::create_new(path);
        let draft = tempfile::Builder::new().make_in(target.parent().unwrap_or(Path::new(".")), create)?;
        existing.into_iter().try_for_each(|found| draft.as_file().set_permissions(found.permissions()))?;
        format.write(query, draft.as_file())?;
        Ok(draft.persist(target).map(drop).map_err(|refusal| refusal.error)?)
    }
}
