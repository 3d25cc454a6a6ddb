//! A folder on S3, which cannot swap many objects in one step.
//!
//! Tasks upload drafts under a hidden key. The commit has the server copy them beside the old files, under new names,
//! and then deletes those. Meanwhile a marker stands in the folder, and rddql refuses to read a folder that has one.

use std::path::PathBuf;

use futures_util::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use object_store::ObjectStoreExt;
use object_store::path::Path as Key;
use rddql_expr::Result;

use super::Remote;
use crate::listing::refuse_managed_table;
use crate::names::{is_data_file, is_hidden};
use crate::storage::staged_file::{STAGING_PREFIX, unique_name};
use crate::storage::staged_folder::{Draft, not_empty};

/// The name of the marker.
pub(crate) const UNFINISHED: &str = "_rddql_unfinished";
const COPIES_AT_ONCE: usize = 16;

/// Dropping it deletes the drafts.
pub(crate) struct StagedPrefix {
    target: Remote,
    overwrite: bool,
    /// What tells this write's files from those of any other.
    id: String,
}

impl StagedPrefix {
    pub fn create(target: Remote, overwrite: bool) -> Result<Self> {
        let staged = Self { target: target.writable()?, overwrite, id: unique_name() };
        refuse_managed_table(&staged.target.path())?;
        staged.replaced().map(|_| staged)
    }

    pub fn staging(&self) -> PathBuf {
        self.target.path().join(format!("{STAGING_PREFIX}{}", self.id))
    }

    /// The data files that are there now.
    fn replaced(&self) -> Result<Vec<Key>> {
        let depth = self.target.key.parts().count();
        let is_visible = |key: &Key| !key.parts().skip(depth).any(|part| is_hidden(part.as_ref()));
        let visible = self.target.objects()?.into_iter().map(|object| object.location).filter(is_visible).collect_vec();
        if !self.overwrite && !visible.is_empty() {
            return Err(not_empty(&self.target.path()));
        }
        Ok(visible.into_iter().filter(|key| is_data_file(key.as_ref().as_ref())).collect())
    }

    pub fn commit(&self, drafts: &[Draft]) -> Result<()> {
        let (Remote { store, .. }, folder) = (&self.target, self.target.path());
        let (old, marker) = (self.replaced()?, Remote::of(&folder.join(UNFINISHED))?);
        let staged: Vec<Key> = drafts.iter().map(|draft| Remote::of(&draft.staged).map(|it| it.key)).try_collect()?;
        let name = |(number, draft): (usize, &Draft)| folder.join(draft.name(format_args!("{number:05}-{}", self.id)));
        let new: Vec<Key> = drafts.iter().enumerate().map(|it| Remote::of(&name(it)).map(|it| it.key)).try_collect()?;

        let was_marked = self.target.children()?.contains(&(marker.path(), false));
        marker.ask(store.put(&marker.key, self.id.clone().into()))?;
        let copies = stream::iter(staged.iter().zip(&new)).map(|(from, to)| store.copy(from, to));
        // Every copy has ended before any is undone.
        let copied = async { copies.buffer_unordered(COPIES_AT_ONCE).collect::<Vec<_>>().await.into_iter().collect() };
        let copied: Result<()> = self.target.ask(copied);
        self.delete(if copied.is_ok() { old } else { new })?;
        if copied.is_ok() || !was_marked {
            marker.ask(store.delete(&marker.key))?;
        }
        copied
    }

    fn delete(&self, keys: Vec<Key>) -> Result<()> {
        let deleted = async { self.target.store.delete_stream(stream::iter(keys).map(Ok).boxed()).try_collect().await };
        self.target.ask(deleted).map(|_: Vec<Key>| ())
    }
}

impl Drop for StagedPrefix {
    fn drop(&mut self) {
        let drafts = Remote::of(&self.staging()).and_then(|staging| {
            staging.ask(async { staging.store.list(Some(&staging.key)).map_ok(|it| it.location).try_collect().await })
        });
        _ = drafts.and_then(|drafts| self.delete(drafts));
    }
}
