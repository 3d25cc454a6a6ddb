//! From paths to the files that they name, and from folders to tables.

mod find;
mod managed;
mod tree;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use find::Finder;
use itertools::Itertools;
use managed::managed_format;
pub(crate) use managed::refuse_managed_table;
use rddql_expr::{Error, Result, without_secrets};
use serde::{Deserialize, Serialize};
use tree::{children, file_name, is_folder};

use crate::names::{FileFormat, FileName};
use crate::partition::key_and_value;
use crate::read::Host;
use crate::storage::{STDIN, StoredFile, is_url, refused};
use crate::text::Wrapping;

/// The files of a table, in order.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub format: FileFormat,
    pub files: Vec<StoredFile>,
    /// For each file, the keys and values of the folders that it is in.
    pub partitions: Vec<Vec<(String, Option<String>)>>,
    /// The paths as they were spelt, if those of the files have been made absolute.
    spelt: Option<Vec<PathBuf>>,
    /// What was left out of a folder, and may be data.
    pub remarks: Vec<String>,
}

impl Listing {
    /// With a `format`, a folder's files of other formats are left out.
    pub fn new(paths: &[PathBuf], format: Option<FileFormat>, host: &dyn Host) -> Result<Self> {
        let (mut files, mut partitions, mut finder) =
            (Vec::new(), Vec::new(), Finder { format, host, skipped: Vec::new() });
        for path in paths {
            let found = if is_url(path) { finder.remote_files(path) } else { finder.local_files(path) }?;
            if found.is_empty() {
                return Err(Error::File { path: path.clone(), message: "there is no data file there".into() });
            }
            partitions.extend(found.iter().map(|file| partitions_of(&file.path, path)));
            files.extend(found);
        }
        let first = files.first().ok_or_else(|| Error::invalid("the list of paths is empty"))?;
        let named = files.iter().filter_map(|file| Some((FileFormat::of_path(&file.path)?, &file.path)));
        let format = match (format, &named.unique_by(|(format, _)| *format).collect_vec()[..]) {
            (Some(format), _) | (None, &[(format, _)]) => format,
            (None, []) => format_of_content(first)?,
            (None, [(_, first), (_, other), ..]) => {
                let message = format!(
                    "its format is not that of {}; choose files with a glob, or with a function such as read_parquet",
                    first.display()
                );
                return Err(Error::File { path: other.to_path_buf(), message });
            }
        };
        let remarks = Vec::from_iter(finder.skipped.first().map(|example| {
            let (count, example) = (finder.skipped.len(), example.display());
            format!(
                "{count} of the files are left out for their names, such as {example}; a glob that ends in * reads all"
            )
        }));
        Ok(Self { format, files, partitions, spelt: None, remarks })
    }

    /// The path of each file, as its user would spell it.
    pub fn names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let name =
            |file: usize| self.spelt.as_ref().map_or(&self.files[file].path, |spelt| &spelt[file]).to_string_lossy();
        (0..self.files.len()).map(name)
    }

    /// The listing for a process with another working folder, unless only this process can read some file.
    pub fn portable(&self) -> Option<Self> {
        let spelt = Some(self.names().map(|name| name.as_ref().into()).collect());
        Some(Self { files: self.files.iter().map(StoredFile::portable).collect::<Option<_>>()?, spelt, ..self.clone() })
    }
}

/// The `key=value` folders between what the user spelt and a file, and those that end what the user spelt.
fn partitions_of(file: &Path, spelt: &Path) -> Vec<(String, Option<String>)> {
    let folders =
        file.parent().into_iter().flatten().map(|folder| key_and_value(&folder.to_string_lossy())).collect_vec();
    let shared = file.iter().zip(spelt).take_while(|(a, b)| a == b).count().min(folders.len());
    let first = folders[..shared].iter().rposition(Option::is_none).map_or(0, |plain| plain + 1);
    folders.into_iter().skip(first).flatten().collect()
}

fn format_of_content(file: &StoredFile) -> Result<FileFormat> {
    let (source, mut head) = (file.open()?, Vec::new());
    let text = Wrapping::of(&source, None)?.text(&source);
    text.and_then(|text| text.take(256).read_to_end(&mut head)).map_err(|error| source.blame(error))?;
    Ok(match head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head).trim_ascii_start() {
        [b'P', b'A', b'R', b'1', 0x15 | 0x19, ..] => FileFormat::Parquet,
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => FileFormat::Arrow,
        [b'{', ..] => FileFormat::Json,
        [b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [b'{' | b']', ..]) => FileFormat::Json,
        _ => FileFormat::Csv,
    })
}

/// The tables that a file or folder stands for, by name, without opening them.
///
/// A file is one table, and so is a folder of `key=value` folders. In any other folder, each data file and each
/// sub-folder is a table named by its stem.
pub fn discover(path: &Path) -> Result<Vec<(String, PathBuf)>> {
    if path.as_os_str() == STDIN {
        return Ok(vec![("stdin".into(), path.into())]);
    }
    let mut candidates = vec![(path.to_path_buf(), is_folder(path)?)];
    let is_partition = |(child, is_folder): &(PathBuf, bool)| *is_folder && key_and_value(&file_name(child)).is_some();
    if candidates[0].1 && managed_format(path)?.is_none() {
        let within = children(path)?;
        if !within.iter().any(is_partition) {
            candidates = within;
            candidates.retain(|(child, is_folder)| *is_folder || FileFormat::of_path(child).is_some());
        }
    }
    let mut tables: BTreeMap<String, (String, PathBuf)> = BTreeMap::new();
    for (path, is_folder) in candidates {
        let name = match path.file_name() {
            Some(_) if is_folder => file_name(&path).into(),
            Some(_) => FileName::of(without_secrets(&path.to_string_lossy()).as_ref().as_ref()).stem,
            None => file_name(&fs::canonicalize(&path).map_err(refused(&path))?).into(),
        };
        if let Some((_, other)) = tables.insert(name.to_lowercase(), (name.clone(), path.clone())) {
            let (first, second) = (other.display(), path.display());
            let clash = Error::invalid(format_args!("{first} and {second} would both be the table \"{name}\""));
            return Err(
                clash.with_hint("rename one, or give the files that you want in place of their folder".to_string())
            );
        }
    }
    Ok(tables.into_values().collect())
}
