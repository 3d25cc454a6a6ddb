//! A folder that appears whole or not at all.
//!
//! Tasks write drafts into a hidden folder beside it. The commit lays out the drafts of the attempts that succeeded,
//! links in whatever the old folder holds besides data files, and swaps the two folders in one step.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rddql_expr::{Error, Result};
use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::refused;
use super::remote::{Remote, StagedPrefix};
use super::staged_file::STAGING_PREFIX;
use crate::listing::refuse_managed_table;
use crate::names::{is_data_file, is_hidden};

/// A file that a task has written, and where in the folder it belongs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draft {
    pub(crate) staged: PathBuf,
    pub(crate) folder: PathBuf,
    pub(crate) extension: String,
}

impl Draft {
    pub(super) fn name(&self, id: impl Display) -> PathBuf {
        self.folder.join(format!("part-{id}.{}", self.extension))
    }
}

/// A folder that is being written. Dropping it leaves what was there before.
pub struct StagedFolder(Place);

enum Place {
    Local(LocalFolder),
    Remote(StagedPrefix),
}

impl StagedFolder {
    /// Begins a folder at `path`, where there must be nothing yet unless `overwrite` is set.
    pub fn create(path: &Path, overwrite: bool) -> Result<Self> {
        Ok(Self(match Remote::at(path)? {
            Some(target) => Place::Remote(StagedPrefix::create(target, overwrite)?),
            None => Place::Local(LocalFolder::create(path, overwrite)?),
        }))
    }

    /// Where tasks write their drafts.
    pub fn staging(&self) -> PathBuf {
        match &self.0 {
            Place::Local(folder) => folder.staging.path().into(),
            Place::Remote(prefix) => prefix.staging(),
        }
    }

    /// Makes the folder appear with these files, which are numbered in their order.
    pub fn commit(self, drafts: &[Draft]) -> Result<()> {
        match &self.0 {
            Place::Local(folder) => folder.swap_in(drafts).map_err(refused(&folder.target)),
            Place::Remote(prefix) => prefix.commit(drafts),
        }
    }
}

struct LocalFolder {
    target: PathBuf,
    overwrite: bool,
    staging: TempDir,
}

impl LocalFolder {
    fn create(path: &Path, overwrite: bool) -> Result<Self> {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(refused(path))?;
        if target.exists() {
            if fs::read_dir(&target).map_err(refused(path))?.next().is_some() && !overwrite {
                return Err(not_empty(path));
            }
            refuse_managed_table(path)?;
            if std::env::current_dir().is_ok_and(|current| current.starts_with(&target)) {
                return Err(Error::invalid("the working folder cannot be replaced: write to a folder within it"));
            }
        }
        let parent = target.parent().unwrap_or(&target);
        let staging = fs::metadata(parent).and_then(|_| TempDir::with_prefix_in(STAGING_PREFIX, parent));
        Ok(Self { staging: staging.map_err(refused(parent))?, target, overwrite })
    }

    fn swap_in(&self, drafts: &[Draft]) -> io::Result<()> {
        let (new, replaces) = (self.staging.path().join("new"), self.overwrite && self.target.exists());
        fs::create_dir(&new)?;
        for (number, draft) in drafts.iter().enumerate() {
            if replaces {
                fs::File::open(&draft.staged)?.sync_data()?;
            }
            fs::create_dir_all(new.join(&draft.folder))?;
            fs::rename(&draft.staged, new.join(draft.name(format_args!("{number:05}"))))?;
        }
        if let Ok(existing) = fs::metadata(&self.target) {
            fs::set_permissions(&new, existing.permissions())?;
        }
        if !replaces {
            return fs::rename(&new, &self.target);
        }
        keep_others(&self.target, &new, true)?;
        match rustix::fs::renameat_with(CWD, &new, CWD, &self.target, RenameFlags::EXCHANGE) {
            // Network file systems cannot swap. For a moment, the old folder is then only in the staging area.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                let old = self.staging.path().join("old");
                fs::rename(&self.target, &old)?;
                fs::rename(&new, &self.target).inspect_err(|_| _ = fs::rename(&old, &self.target))
            }
            swapped => Ok(swapped?),
        }
    }
}

pub(super) fn not_empty(folder: &Path) -> Error {
    Error::invalid(format_args!(
        "the folder {} is not empty: add OVERWRITE to replace its data files",
        folder.display()
    ))
}

/// Links all that is in `old` into `new`, but for the data files that a reader of the folder would see.
fn keep_others(old: &Path, new: &Path, is_visible: bool) -> io::Result<()> {
    for entry in fs::read_dir(old)? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        let (kept, is_visible) = (new.join(&name), is_visible && !is_hidden(&name.to_string_lossy()));
        if entry.file_type()?.is_dir() {
            fs::create_dir_all(&kept)?;
            keep_others(&path, &kept, is_visible)?;
            let is_spent = fs::read_dir(&kept)?.next().is_none() && fs::read_dir(&path)?.next().is_some();
            if is_spent { fs::remove_dir(&kept) } else { fs::set_permissions(&kept, entry.metadata()?.permissions()) }?;
        } else if !is_visible || !is_data_file(&path) {
            fs::hard_link(&path, &kept)?;
        }
    }
    Ok(())
}
