//! How a result is to be written.

use std::path::Path;

use rddql_expr::{Error, Result, Value};

use crate::names::{Compression, FileFormat, FileName};
use crate::settings::Setting;

/// The options of `COPY … TO`. What is left open follows from the path's extension.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct WriteOptions {
    /// By default, that of the extension. A folder without one gets Parquet files.
    pub format: Option<FileFormat>,
    /// Whether CSV begins with the names of the columns, as it does by default.
    pub header: Option<bool>,
    /// For CSV: by default a comma, or a tab in a `.tsv` file.
    pub delimiter: Option<u8>,
    /// Whether JSON is one array, instead of one object on each line.
    pub array: bool,
    /// By default Snappy for Parquet, and for text what a `.gz` or `.zst` extension says.
    pub compression: Option<Compression>,
    /// The columns whose values become `key=value` folders.
    pub partition_by: Vec<String>,
    /// Whether to replace the data files of a folder that is not empty.
    pub overwrite: bool,
}

impl WriteOptions {
    /// The options with which a file is what its extension says: `.json` is one array, and `.jsonl` is lines.
    pub fn for_extension(path: &Path) -> Self {
        Self { array: FileName::of(path).extension == "json", ..Self::default() }
    }

    /// Sets an option of `COPY` by its lower-case name.
    pub fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        let setting = Setting(name, value);
        match name {
            "format" => {
                let unknown = || setting.needs("PARQUET, CSV, JSON or ARROW");
                self.format = Some(FileFormat::named(setting.text()?).ok_or_else(unknown)?);
                self.delimiter = self.delimiter.or(setting.text()?.eq_ignore_ascii_case("tsv").then_some(b'\t'));
            }
            "header" => self.header = Some(setting.switch()?),
            "delimiter" | "delim" | "sep" => self.delimiter = Some(setting.character()?),
            "array" => self.array = setting.switch()?,
            "compression" | "codec" => {
                let unknown = || setting.needs("none, snappy, gzip, zstd, lz4 or brotli");
                self.compression = Some(Compression::named(setting.text()?).ok_or_else(unknown)?);
            }
            "partition_by" => self.partition_by = setting.texts()?,
            "overwrite" => self.overwrite = setting.switch()?,
            _ => {
                return Err(
                    setting.unknown("FORMAT, HEADER, DELIMITER, ARRAY, COMPRESSION, PARTITION_BY and OVERWRITE")
                );
            }
        }
        Ok(())
    }

    /// Whether the output is a folder of files.
    pub fn is_for_folder(&self, path: &Path) -> bool {
        !self.partition_by.is_empty() || path.as_os_str().as_encoded_bytes().ends_with(b"/") || path.is_dir()
    }

    /// The options with what `path` says filled in.
    pub fn completed(&self, path: &Path) -> Result<Self> {
        let name = FileName::of(path);
        let format = self.format.or(name.format()).or(self.is_for_folder(path).then_some(FileFormat::Parquet));
        let format = format.ok_or_else(|| {
            Error::invalid(format_args!("the name {} does not say which format to write", path.display()))
                .with_hint("end it in .parquet, .csv, .tsv, .json, .jsonl or .arrow, or give COPY a FORMAT".to_string())
        })?;
        let is_text = matches!(format, FileFormat::Csv | FileFormat::Json);
        let misplaced = [
            (self.header.is_some() && format != FileFormat::Csv, "HEADER is for CSV"),
            (self.delimiter.is_some() && format != FileFormat::Csv, "DELIMITER is for CSV"),
            (self.delimiter == Some(b'"'), "the delimiter cannot be the quote"),
            (self.array && format != FileFormat::Json, "ARRAY is for JSON"),
            (name.compression.is_some() && !is_text, "only CSV and JSON files are compressed as a whole"),
        ];
        if let Some((_, complaint)) = misplaced.into_iter().find(|(is_wrong, _)| *is_wrong) {
            return Err(Error::invalid(complaint));
        }
        Ok(Self {
            format: Some(format),
            delimiter: self.delimiter.or((name.extension == "tsv").then_some(b'\t')),
            compression: self.compression.or(name.compression),
            ..self.clone()
        })
    }

    pub(super) fn format(&self) -> FileFormat {
        self.format.unwrap_or(FileFormat::Parquet)
    }

    /// The extension of the files in a folder.
    pub(super) fn extension(&self) -> String {
        let own = if self.array { "json" } else { self.format().extension() };
        match (self.format(), self.compression) {
            (FileFormat::Csv | FileFormat::Json, Some(Compression::Gzip)) => format!("{own}.gz"),
            (FileFormat::Csv | FileFormat::Json, Some(Compression::Zstd)) => format!("{own}.zst"),
            _ => own.into(),
        }
    }
}
