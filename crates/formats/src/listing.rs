//! From paths to the files that they name, and from folders to tables.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rddql_expr::{Error, Result, without_secrets};
use serde::{Deserialize, Serialize};

use crate::names::{FileFormat, FileName, is_hidden};
use crate::partition::key_and_value;
use crate::read::Host;
use crate::storage::{Remote, STDIN, StoredFile, UNFINISHED, is_url, refused};
use crate::text::Wrapping;

const WILDCARDS: [char; 3] = ['*', '?', '['];
/// The folders in which some table formats record which of their files still count.
const LOGS: [(&str, &str); 2] = [("_delta_log", "Delta"), (".hoodie", "Hudi")];

/// The files of a table, in order.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub format: FileFormat,
    pub files: Vec<StoredFile>,
    /// For each file, the keys and values of the folders that it is in.
    pub partitions: Vec<Vec<(String, Option<String>)>>,
    /// The paths as they were spelt, if those of the files have been made absolute.
    spelt: Option<Vec<PathBuf>>,
}

impl Listing {
    /// With a `format`, a folder's files of other formats are left out.
    pub fn new(paths: &[PathBuf], format: Option<FileFormat>, host: &dyn Host) -> Result<Self> {
        let (mut files, mut partitions) = (Vec::new(), Vec::new());
        for path in paths {
            let found = if is_url(path) { remote_files(path, format, host) } else { local_files(path, format, host) }?;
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
        Ok(Self { format, files, partitions, spelt: None })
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
        [b'P', b'K', 3, 4, ..] => {
            return Err(source.reject("it is a ZIP archive or a workbook; unpack it, or save it as CSV"));
        }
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
    if candidates[0].1 && managed_format(path).is_none() && !children(path)?.iter().any(is_partition) {
        candidates = children(path)?;
        candidates.retain(|(child, is_folder)| *is_folder || FileFormat::of_path(child).is_some());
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
            return Err(Error::invalid(format_args!("{first} and {second} would both be the table \"{name}\"")));
        }
    }
    Ok(tables.into_values().collect())
}

fn local_files(path: &Path, format: Option<FileFormat>, host: &dyn Host) -> Result<Vec<StoredFile>> {
    let is_glob = !path.exists() && path.to_string_lossy().contains(WILDCARDS);
    let mut files = Vec::new();
    for found in if is_glob { matches(path)? } else { vec![path.into()] } {
        if found.is_dir() {
            let mut within = Vec::new();
            walk(&found, &mut within)?;
            files.extend(data_files(within, format, |path| path));
        } else if !is_glob || is_matched_data(&found, path) {
            files.push(found);
        }
    }
    if is_glob || path.is_dir() {
        let folders = files.iter().filter_map(|file| file.parent()).dedup().flat_map(Path::ancestors);
        folders.unique().try_for_each(refuse_managed_table)?;
    }
    let temp_dir = host.temp_dir();
    files.into_iter().map(|file| StoredFile::local(file, &temp_dir)).collect()
}

fn remote_files(url: &Path, format: Option<FileFormat>, host: &dyn Host) -> Result<Vec<StoredFile>> {
    let (place, text) = (remote(url)?, url.to_string_lossy());
    let wildcard = text.find(WILDCARDS).filter(|_| place.has_folders());
    if wildcard.is_none() && !(place.has_folders() && text.ends_with('/')) {
        match place.file(&host.temp_dir()) {
            Err(Error::Io { source, .. }) if source.kind() == ErrorKind::NotFound && place.is_folder()? => {}
            found => return Ok(vec![found?]),
        }
    }
    let folder = wildcard.and_then(|at| text[..at].rsplit_once('/')).map_or(url, |(folder, _)| folder.as_ref());
    let mut files = remote(folder)?.descendants()?;
    if let Some(marker) = files.iter().find(|file| file_name(&file.path) == UNFINISHED) {
        let message = "a COPY into this folder is under way or was cut off; repeat it with OVERWRITE".into();
        return Err(Error::File { path: marker.path.with_file_name(""), message });
    }
    // Each look costs requests, so only the likely roots of a table get one.
    let is_log = |path: &&Path| LOGS.iter().any(|(log, _)| file_name(path) == *log) || file_name(path) == "metadata";
    let roots = files.iter().filter_map(|file| file.path.ancestors().find(is_log)?.parent());
    let above_partitions = folder.ancestors().find(|path| key_and_value(&file_name(path)).is_none());
    roots.chain(above_partitions.filter(|root| *root != folder)).unique().try_for_each(refuse_managed_table)?;

    files.retain(|file| is_visible(&file.path, url));
    if wildcard.is_none() {
        return Ok(data_files(files, format, |file| &file.path));
    }
    let pattern = glob::Pattern::new(&completed_glob(url)).map_err(|error| invalid_glob(url, &error))?;
    let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    let is_match = |path: &Path| pattern.matches_path_with(path, options);
    let (mut matched, mut within): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| is_match(&file.path));
    matched.retain(|file| is_matched_data(&file.path, url));
    within.retain(|file| file.path.ancestors().any(is_match));
    Ok(matched.into_iter().merge_by(data_files(within, format, |file| &file.path), |a, b| a.path < b.path).collect())
}

fn remote(url: &Path) -> Result<Remote> {
    Remote::at(url)?.ok_or_else(|| Error::invalid(format_args!("{} names no bucket", url.display())))
}

/// The files of a folder that hold its data: those with a known extension, or else those without any, as Hive's are.
fn data_files<T>(mut files: Vec<T>, format: Option<FileFormat>, path: impl Fn(&T) -> &PathBuf) -> Vec<T> {
    let is_named = |file: &T| FileFormat::of_path(path(file)).is_some_and(|own| format.is_none_or(|it| it == own));
    if files.iter().any(is_named) {
        files.retain(is_named);
    } else {
        files.retain(|file| FileName::of(path(file)).extension.is_empty());
    }
    files
}

/// A glob that ends in a wildcard, such as `logs/*`, is not meant for the notes that lie among the data.
fn is_matched_data(file: &Path, glob: &Path) -> bool {
    !glob.to_string_lossy().ends_with('*')
        || !["md", "crc", "html", "pdf"].contains(&FileName::of(file).extension.as_str())
}

/// What a glob matches, in order.
fn matches(pattern: &Path) -> Result<Vec<PathBuf>> {
    let matches = glob::glob(&completed_glob(pattern)).map_err(|error| invalid_glob(pattern, &error))?;
    let mut matches: Vec<PathBuf> =
        matches.try_collect().map_err(|error| Error::Io { path: error.path().into(), source: error.into() })?;
    matches.retain(|found| is_visible(found, pattern));
    // `**` matches a folder and its contents, which must not be read twice.
    Ok(matches.into_iter().sorted().coalesce(|a, b| if b.starts_with(&a) { Ok(a) } else { Err((a, b)) }).collect())
}

fn completed_glob(pattern: &Path) -> String {
    let text = pattern.to_string_lossy();
    if text.ends_with("**") { format!("{text}/*") } else { text.trim_end_matches('/').into() }
}

fn invalid_glob(pattern: &Path, error: &glob::PatternError) -> Error {
    Error::invalid(format_args!("{} is not a valid glob: {}", pattern.display(), error.msg))
}

/// What the user spelt out may be hidden; what a wildcard matched may not.
fn is_visible(found: &Path, spelt: &Path) -> bool {
    found.iter().all(|part| !is_hidden(&part.to_string_lossy()) || spelt.iter().any(|own| own == part))
}

/// Adds the visible files under a folder, in order.
fn walk(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for (child, is_folder) in children(folder)? {
        let leads_back = || Some(fs::canonicalize(folder).ok()?.starts_with(fs::canonicalize(&child).ok()?));
        if !is_folder {
            files.push(child);
        } else if !child.is_symlink() || leads_back() != Some(true) {
            walk(&child, files)?;
        }
    }
    Ok(())
}

/// The visible entries of a folder, sorted, and whether each is a folder.
fn children(folder: &Path) -> Result<Vec<(PathBuf, bool)>> {
    let child = |entry: std::io::Result<fs::DirEntry>| {
        let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
        let is_folder = kind.is_dir() || kind.is_symlink() && path.is_dir();
        Ok((path, is_folder))
    };
    let mut all = match Remote::at(folder)? {
        Some(folder) => folder.children()?,
        None => fs::read_dir(folder).and_then(|entries| entries.map(child).collect()).map_err(refused(folder))?,
    };
    all.retain(|(path, _): &(PathBuf, bool)| !is_hidden(&file_name(path)));
    all.sort_by(|a, b| a.0.file_name().cmp(&b.0.file_name()));
    Ok(all)
}

fn is_folder(path: &Path) -> Result<bool> {
    match Remote::at(path)? {
        Some(place) => place.is_folder(),
        None => Ok(fs::metadata(path).map_err(refused(path))?.is_dir()),
    }
}

fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// The name of the format, if a folder is a table whose Parquet files hold deleted rows too.
fn managed_format(folder: &Path) -> Option<&'static str> {
    let is_iceberg = || {
        children(&folder.join("metadata"))
            .is_ok_and(|all| all.iter().any(|(file, _)| file_name(file).contains(".metadata.json")))
    };
    let logged = LOGS.into_iter().find(|(log, _)| is_folder(&folder.join(log)).unwrap_or(false));
    logged.map(|(_, format)| format).or_else(|| is_iceberg().then_some("Iceberg"))
}

pub(crate) fn refuse_managed_table(folder: &Path) -> Result<()> {
    managed_format(folder)
        .map_or(Ok(()), |format| Err(Error::unsupported(format_args!("the {format} table {}", folder.display()))))
}
