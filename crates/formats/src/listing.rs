//! From a path to the files that it names, and from files to tables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use itertools::Itertools;
use rddql_expr::{Error, Result};

use crate::Table;
use crate::parquet::ParquetTable;

/// The extensions of data files, with the name of each one's format.
const FORMATS: &[(&str, &str)] = &[
    ("parquet", PARQUET),
    ("parq", PARQUET),
    ("pq", PARQUET),
    ("csv", "CSV"),
    ("tsv", "CSV"),
    ("json", "JSON"),
    ("jsonl", "JSON"),
    ("ndjson", "JSON"),
    ("arrow", "Arrow IPC"),
    ("feather", "Arrow IPC"),
    ("ipc", "Arrow IPC"),
];
const PARQUET: &str = "Parquet";
const COMPRESSIONS: &[&str] = &["gz", "zst"];
/// Folders that mark a table whose Parquet files hold deleted rows too.
const TRANSACTION_LOGS: &[(&str, &str)] = &[("_delta_log", "Delta"), (".hoodie", "Hudi")];

/// The table in a file, in all the data files under a folder, or in those that match a glob.
pub fn open(path: &Path) -> Result<Arc<dyn Table>> {
    let mut files = Vec::new();
    for found in expand(path)? {
        collect_files(found, &mut files)?;
    }
    if files.is_empty() {
        return Err(Error::File { path: path.into(), message: "there is no data file there".into() });
    }
    for file in &files {
        if let Some((_, format)) = stem_and_format(file).filter(|&(_, format)| format != PARQUET) {
            return Err(Error::unsupported(format_args!("reading {format} ({})", file.display())));
        }
    }
    Ok(Arc::new(ParquetTable::open(files)?))
}

/// The tables that a file or folder stands for, by name, without opening them.
///
/// A file is one table. In a folder, each data file and each sub-folder is a table named by its stem.
pub fn discover(path: &Path) -> Result<Vec<(String, PathBuf)>> {
    let candidates =
        if fs::metadata(path).map_err(refused(path))?.is_dir() { children(path)? } else { vec![path.to_path_buf()] };
    let mut tables: BTreeMap<String, (String, PathBuf)> = BTreeMap::new();
    for path in candidates {
        let name = match stem_and_format(&path) {
            Some((stem, _)) => stem,
            None if path.is_dir() => file_name(&path),
            None => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        };
        if let Some((_, other)) = tables.insert(name.to_lowercase(), (name.clone(), path.clone())) {
            let (first, second) = (other.display(), path.display());
            return Err(Error::invalid(format_args!("{first} and {second} would both be the table \"{name}\"")));
        }
    }
    Ok(tables.into_values().collect())
}

/// The path itself if it exists, or else what it matches as a glob.
fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    let pattern = path.to_string_lossy();
    match fs::metadata(path) {
        Ok(_) => Ok(vec![path.to_path_buf()]),
        Err(_) if pattern.contains(['*', '?', '[']) => {
            let matches = glob::glob(&pattern)
                .map_err(|error| Error::invalid(format_args!("{pattern} is not a valid glob: {}", error.msg)))?;
            let matches: Vec<PathBuf> =
                matches.try_collect().map_err(|error| Error::Io { path: error.path().into(), source: error.into() })?;
            // What the user spelled out may be hidden; what a wildcard matched may not.
            let visible = |found: &PathBuf| {
                found
                    .iter()
                    .all(|part| !is_hidden(&part.to_string_lossy()) || path.iter().any(|spelled| spelled == part))
            };
            let visible: Vec<&PathBuf> = matches.iter().filter(|found| visible(found)).sorted().collect();
            // `**` matches a folder and its contents, which must not be read twice.
            Ok(visible
                .into_iter()
                .coalesce(|a, b| if b.starts_with(a) { Ok(a) } else { Err((a, b)) })
                .cloned()
                .collect())
        }
        Err(source) => Err(refused(path)(source)),
    }
}

fn collect_files(path: PathBuf, files: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_dir() {
        files.push(path);
        return Ok(());
    }
    refuse_managed_table(&path)?;
    for child in children(&path)? {
        if child.is_dir() && file_name(&child).contains('=') {
            return Err(Error::unsupported(format_args!("a key=value partition folder ({})", child.display())));
        }
        collect_files(child, files)?;
    }
    Ok(())
}

/// The data files and sub-folders of a folder, sorted.
fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map_ok(|entry| entry.path()).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(refused(folder))?;
    paths.retain(|path| !is_hidden(&file_name(path)) && (stem_and_format(path).is_some() || path.is_dir()));
    paths.sort();
    Ok(paths)
}

/// `("a", "CSV")` for `a.csv.gz`; `None` unless the name is that of a data file.
fn stem_and_format(path: &Path) -> Option<(String, &'static str)> {
    let name = file_name(path);
    let (mut stem, mut extension) = name.rsplit_once('.')?;
    if COMPRESSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
        (stem, extension) = stem.rsplit_once('.')?;
    }
    let (_, format) = FORMATS.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known))?;
    Some((stem.to_owned(), format))
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

fn refused(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { path: path.into(), source }
}

pub(crate) fn refuse_managed_table(path: &Path) -> Result<()> {
    match TRANSACTION_LOGS.iter().find(|(log, _)| path.join(log).is_dir()) {
        Some((_, format)) => Err(Error::unsupported(format_args!("a {format} table ({})", path.display()))),
        None => Ok(()),
    }
}
