//! The data files that a path names: itself, those in its folder, or those that it matches.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rddql_expr::{Error, Result};

use super::managed::{is_log, refuse_managed_table};
use super::tree::{children, file_name};
use crate::names::{FileFormat, FileName, is_hidden};
use crate::partition::key_and_value;
use crate::read::Host;
use crate::storage::{Remote, StoredFile, UNFINISHED};

const WILDCARDS: [char; 3] = ['*', '?', '['];

pub(super) struct Finder<'a> {
    pub format: Option<FileFormat>,
    pub host: &'a dyn Host,
    /// The files whose names say nothing of their format, in folders that have others.
    pub skipped: Vec<PathBuf>,
}

impl Finder<'_> {
    pub fn local_files(&mut self, path: &Path) -> Result<Vec<StoredFile>> {
        let is_glob = !path.exists() && path.to_string_lossy().contains(WILDCARDS);
        let mut files = Vec::new();
        for found in if is_glob { matches(path)? } else { vec![path.into()] } {
            if found.is_dir() {
                let mut within = Vec::new();
                walk(&found, &mut within)?;
                files.extend(self.data_files(within, |path| path));
            } else if !is_glob || is_matched_data(&found, path) {
                files.push(found);
            }
        }
        if is_glob || path.is_dir() {
            let folders = files.iter().filter_map(|file| file.parent()).dedup().flat_map(Path::ancestors);
            folders.unique().try_for_each(refuse_managed_table)?;
        }
        let temp_dir = self.host.temp_dir();
        files.into_iter().map(|file| StoredFile::local(file, &temp_dir)).collect()
    }

    pub fn remote_files(&mut self, url: &Path) -> Result<Vec<StoredFile>> {
        let (place, text) = (Remote::of(url)?, url.to_string_lossy());
        let wildcard = text.find(WILDCARDS).filter(|_| place.has_folders());
        if wildcard.is_none() && !(place.has_folders() && text.ends_with('/')) {
            match place.file(&self.host.temp_dir()) {
                Err(Error::Io { source, .. }) if source.kind() == ErrorKind::NotFound && place.is_folder()? => {}
                found => return Ok(vec![found?]),
            }
        }
        let folder = wildcard.and_then(|at| text[..at].rsplit_once('/')).map_or(url, |(folder, _)| folder.as_ref());
        let mut files = Remote::of(folder)?.descendants()?;
        if let Some(marker) = files.iter().find(|file| file_name(&file.path) == UNFINISHED) {
            let message = "a COPY into this folder is under way or was cut off; repeat it with OVERWRITE".into();
            return Err(Error::File { path: marker.path.with_file_name(""), message });
        }
        // Each look costs requests, so only the likely roots of a table get one.
        let roots = files.iter().filter_map(|file| file.path.ancestors().find(|folder| is_log(folder))?.parent());
        let above_partitions = folder.ancestors().find(|path| key_and_value(&file_name(path)).is_none());
        roots.chain(above_partitions.filter(|root| *root != folder)).unique().try_for_each(refuse_managed_table)?;

        files.retain(|file| is_visible(&file.path, url));
        if wildcard.is_none() {
            return Ok(self.data_files(files, |file| &file.path));
        }
        let pattern = glob::Pattern::new(&completed_glob(url)).map_err(|error| invalid_glob(url, &error))?;
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let is_match = |path: &Path| pattern.matches_path_with(path, options);
        let (mut matched, mut within): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| is_match(&file.path));
        matched.retain(|file| is_matched_data(&file.path, url));
        within.retain(|file| file.path.ancestors().any(is_match));
        Ok(matched.into_iter().merge_by(self.data_files(within, |file| &file.path), |a, b| a.path < b.path).collect())
    }

    /// The files of a folder that hold its data: those with a known extension, or else those without any, as Hive's are.
    fn data_files<T>(&mut self, files: Vec<T>, path: impl Fn(&T) -> &PathBuf) -> Vec<T> {
        let is_named =
            |file: &T| FileFormat::of_path(path(file)).is_some_and(|own| self.format.is_none_or(|it| it == own));
        let has_named = files.iter().any(is_named);
        let is_data = |file: &T| if has_named { is_named(file) } else { FileName::of(path(file)).extension.is_empty() };
        let (data, others): (Vec<_>, Vec<_>) = files.into_iter().partition(is_data);
        let may_be_data = |file: &&PathBuf| FileFormat::of_path(file).is_none() && !is_note(file);
        self.skipped.extend(others.iter().map(path).filter(may_be_data).cloned());
        data
    }
}

/// A glob that ends in a wildcard, such as `logs/*`, is not meant for the notes that lie among the data.
fn is_matched_data(file: &Path, glob: &Path) -> bool {
    !glob.to_string_lossy().ends_with('*') || !is_note(file)
}

fn is_note(file: &Path) -> bool {
    let FileName { stem, extension, .. } = FileName::of(file);
    let is_about_data = ["readme", "license", "licence"].contains(&stem.to_lowercase().as_str());
    ["md", "crc", "html", "pdf"].contains(&extension.as_str()) || is_about_data && FileFormat::of_path(file).is_none()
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
