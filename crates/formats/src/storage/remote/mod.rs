//! Objects on S3 and on web servers. Their paths are URLs.

mod client;
mod download;
mod failure;
mod folder;
mod upload;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use client::wait;
pub(super) use download::Download;
use failure::explained;
pub(super) use folder::StagedPrefix;
pub(crate) use folder::UNFINISHED;
use futures_util::{StreamExt, TryStreamExt};
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};
use rddql_expr::{Error, Result, without_secrets};
pub(super) use upload::Upload;

use super::refused;
use super::source::{StoredFile, Version};

/// Whether a path is a URL, of a scheme that we read or not.
pub fn is_url(path: &Path) -> bool {
    scheme_and_rest(path).is_some()
}

fn scheme_and_rest(path: &Path) -> Option<(&str, &str)> {
    let is_scheme = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
    path.to_str()?.split_once("://").filter(|(scheme, _)| is_scheme(scheme))
}

/// An object, or the objects whose keys begin with a folder's.
#[derive(Clone)]
pub(crate) struct Remote {
    store: Arc<dyn ObjectStore>,
    key: Key,
    /// The URL of its bucket. A web server has none, and so has no folders and takes no writes.
    bucket: Option<String>,
    url: String,
}

impl Remote {
    /// `None` for a local path. Nothing is asked of the server yet.
    pub fn at(path: &Path) -> Result<Option<Self>> {
        let Some((scheme, rest)) = scheme_and_rest(path) else { return Ok(None) };
        let (url, (host, key)) = (format!("{scheme}://{rest}"), rest.split_once('/').unwrap_or((rest, "")));
        if host.contains('@') {
            return Err(Error::unsupported("a user or a password in a URL"));
        }
        let (store, key, bucket) = match scheme.to_lowercase().as_str() {
            "s3" => (client::bucket(host), key, Some(format!("{scheme}://{host}"))),
            "http" | "https" => (client::web(&url), "", None),
            _ => return Err(Error::unsupported(format_args!("a path that begins with {scheme}://"))),
        };
        let key = Key::parse(key).map_err(|_| Error::invalid(format_args!("{url} has an empty part, . or ..")))?;
        Ok(Some(Self { store: store.map_err(refused(&shown(&url)))?, key, bucket, url }))
    }

    /// [`Remote::at`] a path that is known to be a URL.
    pub fn of(url: &Path) -> Result<Self> {
        Self::at(url)?.ok_or_else(|| Error::invalid(format_args!("{} names no bucket", url.display())))
    }

    /// The URL without its secrets.
    pub fn path(&self) -> PathBuf {
        shown(&self.url)
    }

    pub fn has_folders(&self) -> bool {
        self.bucket.is_some()
    }

    fn path_of(&self, key: &Key) -> PathBuf {
        format!("{}/{key}", self.bucket.as_deref().unwrap_or_default()).into()
    }

    /// The outcome of a request about this place.
    fn ask<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        wait(request).map_err(explained).map_err(refused(&self.path()))
    }

    /// The object itself. If its server cannot give parts of it, it is downloaded to a nameless file in `temp_dir`.
    pub fn file(&self, temp_dir: &Path) -> Result<StoredFile> {
        // A signed link allows only GET.
        let probe = GetOptions { head: self.has_folders(), ..Default::default() };
        let probe = probe.with_range((!self.has_folders()).then_some(0..1));
        let version = match wait(self.store.get_opts(&self.key, probe)) {
            Err(object_store::Error::NotSupported { .. }) => return self.downloaded(temp_dir),
            found => Version::of_object(&found.map_err(explained).map_err(refused(&self.path()))?.meta),
        };
        Ok(StoredFile::remote(self.path(), self.url.clone(), version))
    }

    fn downloaded(&self, temp_dir: &Path) -> Result<StoredFile> {
        let mut body = self.ask(self.store.get(&self.key))?.into_stream();
        StoredFile::spooled(self.path(), temp_dir, |spool| {
            while let Some(bytes) = wait(body.try_next()).map_err(explained)? {
                io::Write::write_all(spool, &bytes)?;
            }
            Ok(())
        })
    }

    pub fn is_folder(&self) -> Result<bool> {
        let first = async { self.store.list(Some(&self.key)).next().await.transpose() };
        Ok(self.has_folders() && self.ask(first)?.is_some())
    }

    /// What is directly in the folder, and whether each is a folder.
    pub fn children(&self) -> Result<Vec<(PathBuf, bool)>> {
        let listed = self.ask(self.store.list_with_delimiter(Some(&self.key)))?;
        let files = listed.objects.iter().filter(|object| object.size > 0).map(|object| (&object.location, false));
        let all = files.chain(listed.common_prefixes.iter().map(|folder| (folder, true)));
        Ok(all.map(|(key, is_folder)| (self.path_of(key), is_folder)).collect())
    }

    /// The files at any depth of the folder, hidden ones too.
    pub fn descendants(&self) -> Result<Vec<StoredFile>> {
        let file = |object: ObjectMeta| {
            let path = self.path_of(&object.location);
            StoredFile::remote(path.clone(), path.display().to_string(), Version::of_object(&object))
        };
        Ok(self.objects()?.into_iter().map(file).collect())
    }

    /// Empty objects have no rows, and most stand for folders.
    fn objects(&self) -> Result<Vec<ObjectMeta>> {
        let mut objects: Vec<ObjectMeta> = self.ask(async { self.store.list(Some(&self.key)).try_collect().await })?;
        objects.retain(|object| object.size > 0);
        objects.sort_by(|a, b| a.location.parts().cmp(b.location.parts()));
        Ok(objects)
    }

    fn writable(self) -> Result<Self> {
        if self.has_folders() { Ok(self) } else { Err(Error::unsupported("writing to a web server")) }
    }
}

fn shown(url: &str) -> PathBuf {
    without_secrets(url).as_ref().into()
}
