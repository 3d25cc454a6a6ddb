//! Folders, here or on a server.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use rddql_expr::Result;

use crate::names::is_hidden;
use crate::storage::{Remote, refused};

/// The visible entries of a folder, sorted, and whether each is a folder.
pub(super) fn children(folder: &Path) -> Result<Vec<(PathBuf, bool)>> {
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

pub(super) fn is_folder(path: &Path) -> Result<bool> {
    match Remote::at(path)? {
        Some(place) => place.is_folder(),
        None => Ok(fs::metadata(path).map_err(refused(path))?.is_dir()),
    }
}

pub(super) fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
