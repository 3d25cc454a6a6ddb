//! What the names of files say, and names for columns that have none of their own.

use std::path::Path;

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

/// A format of data files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FileFormat {
    /// Apache Parquet.
    Parquet,
    /// Delimited text.
    Csv,
    /// JSON Lines, or one array.
    Json,
    /// Arrow IPC, also known as Feather.
    Arrow,
}

/// The first extension of each format is the one that we write.
const EXTENSIONS: &[(&str, FileFormat)] = &[
    ("parquet", FileFormat::Parquet),
    ("parq", FileFormat::Parquet),
    ("pq", FileFormat::Parquet),
    ("csv", FileFormat::Csv),
    ("tsv", FileFormat::Csv),
    ("jsonl", FileFormat::Json),
    ("ndjson", FileFormat::Json),
    ("json", FileFormat::Json),
    ("arrow", FileFormat::Arrow),
    ("arrows", FileFormat::Arrow),
    ("feather", FileFormat::Arrow),
    ("ipc", FileFormat::Arrow),
];

impl FileFormat {
    /// The format with this extension, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        EXTENSIONS.iter().find(|(known, _)| name.eq_ignore_ascii_case(known)).map(|&(_, format)| format)
    }

    /// The format that a path's extension says, such as CSV for `a.tsv.gz`.
    pub fn of_path(path: &Path) -> Option<Self> {
        FileName::of(path).format()
    }

    pub(crate) fn extension(self) -> &'static str {
        EXTENSIONS.iter().find(|(_, format)| *format == self).expect("every format has an extension").0
    }
}

/// A way to compress a text file, or the pages or buffers within a binary one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    /// No compression.
    None,
    /// For Parquet.
    Snappy,
    /// For Parquet, CSV and JSON.
    Gzip,
    /// For every format.
    Zstd,
    /// For Parquet and Arrow IPC.
    Lz4,
    /// For Parquet.
    Brotli,
}

impl Compression {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().as_str() {
            "none" | "uncompressed" => Self::None,
            "snappy" => Self::Snappy,
            "gzip" | "gz" => Self::Gzip,
            "zstd" | "zst" => Self::Zstd,
            "lz4" | "lz4_raw" => Self::Lz4,
            "brotli" => Self::Brotli,
            _ => return None,
        })
    }
}

/// A table with such a file is refused by name, rather than read without it.
const UNREAD_ARCHIVES: [&str; 3] = ["bz2", "xz", "zip"];

/// The parts of a name such as `sales.csv.gz`.
pub(crate) struct FileName {
    pub stem: String,
    /// In lower case.
    pub extension: String,
    pub compression: Option<Compression>,
}

impl FileName {
    pub fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (mut stem, mut extension) = name.rsplit_once('.').unwrap_or((&name, ""));
        let compression =
            Compression::named(extension).filter(|it| matches!(it, Compression::Gzip | Compression::Zstd));
        if compression.is_some() || UNREAD_ARCHIVES.contains(&extension) {
            (stem, extension) = stem.rsplit_once('.').unwrap_or((stem, ""));
        }
        Self { stem: stem.into(), extension: extension.to_lowercase(), compression }
    }

    pub fn format(&self) -> Option<FileFormat> {
        FileFormat::named(&self.extension)
    }
}

/// Whether a file's name says that it holds data which we can read.
pub(crate) fn is_data_file(path: &Path) -> bool {
    FileFormat::of_path(path).is_some() && !UNREAD_ARCHIVES.iter().any(|it| path.extension() == Some(it.as_ref()))
}

/// Whether a file or folder is a marker, a checksum or a draft. A partition such as `_day=1` is none of those.
pub(crate) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

/// The names, with a suffix for each that an earlier one has taken in any letter case.
pub(crate) fn distinct_names<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let mut taken: HashSet<String> = names.clone().map(str::to_lowercase).collect();
    let mut uses: HashMap<String, usize> = HashMap::new();
    let distinct = |name: &str| {
        let uses = uses.entry(name.to_lowercase()).or_default();
        loop {
            *uses += 1;
            let numbered = if *uses == 1 { return name.into() } else { format!("{name}_{}", *uses - 1) };
            if taken.insert(numbered.to_lowercase()) {
                return numbered;
            }
        }
    };
    names.map(distinct).collect()
}
