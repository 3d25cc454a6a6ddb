//! The bytes of a file. Every format reads through [`Source`], which also notices a file that changes.
#![allow(unsafe_code)]

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use object_store::ObjectMeta;
use rddql_expr::{Error, Result};
use serde::{Deserialize, Serialize};

use super::refused;
use super::remote::{Download, Remote};

/// The path that stands for standard input.
pub(crate) const STDIN: &str = "-";
pub(super) const CHANGED: &str = "it changed during the query";

/// A file as it was when it was listed. It is not kept open, as a table may have more files than a process may.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredFile {
    pub path: PathBuf,
    pub version: Version,
    /// Where it is fetched from. Unlike the path, this may hold a signature.
    url: Option<String>,
    /// All that a pipe gave.
    #[serde(skip)]
    pub spool: Option<Arc<File>>,
}

/// What tells one state of a file from another.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Version {
    pub len: u64,
    stamp: Stamp,
    /// Other machines may number their files differently.
    #[serde(skip)]
    inode: Option<u64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Stamp {
    Modified(i64, i64),
    Tag(String),
}

impl Version {
    fn of(metadata: &Metadata) -> Self {
        Self {
            len: metadata.len(),
            stamp: Stamp::Modified(metadata.mtime(), metadata.mtime_nsec()),
            inode: Some(metadata.ino()),
        }
    }

    pub(super) fn of_object(object: &ObjectMeta) -> Self {
        // Some servers quote a tag in one answer and not in another.
        let tag = object.e_tag.as_ref().map(|tag| Stamp::Tag(tag.trim_matches('"').into()));
        Self {
            len: object.size,
            stamp: tag.unwrap_or(Stamp::Modified(object.last_modified.timestamp(), 0)),
            inode: None,
        }
    }

    pub(super) fn is_still(&self, now: &Self) -> bool {
        self.len == now.len && self.stamp == now.stamp && (self.inode.is_none() || self.inode == now.inode)
    }
}

impl StoredFile {
    /// The file at a local path. A pipe can be read only once, so it is copied to a nameless file in `temp_dir`.
    pub(crate) fn local(path: PathBuf, temp_dir: &Path) -> Result<Self> {
        static SPOOLED_STDIN: Mutex<Option<StoredFile>> = Mutex::new(None);
        if path.as_os_str() == STDIN || path.as_os_str() == "/dev/stdin" {
            let mut spooled = SPOOLED_STDIN.lock().expect("nothing panics with the lock");
            if spooled.is_none() {
                let copy = |spool: &mut File| io::copy(&mut io::stdin().lock(), spool).map(drop);
                *spooled = Some(Self::spooled("stdin".into(), temp_dir, copy)?);
            }
            return Ok(spooled.clone().expect("it has been spooled"));
        }
        match fs::metadata(&path).map_err(refused(&path))? {
            found if found.is_file() => Ok(Self { path, version: Version::of(&found), url: None, spool: None }),
            _ => Self::spooled(path.clone(), temp_dir, |spool| io::copy(&mut File::open(&path)?, spool).map(drop)),
        }
    }

    pub(super) fn remote(path: PathBuf, url: String, version: Version) -> Self {
        Self { path, version, url: Some(url), spool: None }
    }

    pub(super) fn spooled(
        path: PathBuf,
        temp_dir: &Path,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<Self> {
        let mut spool = tempfile::tempfile_in(temp_dir).map_err(refused(temp_dir))?;
        let metadata = fill(&mut spool).and_then(|()| spool.metadata()).map_err(refused(&path))?;
        Ok(Self { path, version: Version::of(&metadata), url: None, spool: Some(spool.into()) })
    }

    pub fn is_remote(&self) -> bool {
        self.url.is_some()
    }

    /// The file for a process with another working folder, unless only this process can read it.
    pub fn portable(&self) -> Option<Self> {
        let path = if self.is_remote() { self.path.clone() } else { std::path::absolute(&self.path).ok()? };
        self.spool.is_none().then(|| Self { path, ..self.clone() })
    }

    /// Fails if the file is no longer the one that was listed.
    pub fn open(&self) -> Result<Source> {
        let remote = self.url.as_ref().map(|url| Remote::at(url.as_ref())).transpose()?.flatten();
        let medium = match (remote, &self.spool) {
            (Some(object), _) => Medium::Remote(Download::new(object, self.version.clone())),
            (None, Some(spool)) => Medium::Local(spool.clone()),
            (None, None) => Medium::Local(File::open(&self.path).map_err(refused(&self.path))?.into()),
        };
        let source = Source(Arc::new(Open { medium, stored: self.clone() }));
        source.check().map(|()| source)
    }
}

/// An open file, read by position so that the columns of a split can share it.
#[derive(Clone)]
pub(crate) struct Source(Arc<Open>);

struct Open {
    stored: StoredFile,
    medium: Medium,
}

enum Medium {
    Local(Arc<File>),
    Remote(Download),
}

impl Source {
    pub fn len(&self) -> u64 {
        self.0.stored.version.len
    }

    /// Fails if the file has changed. Checking after each read keeps rows of a newer file from ever being given.
    pub fn check(&self) -> Result<()> {
        // A download checks each answer.
        let Medium::Local(file) = &self.0.medium else { return Ok(()) };
        let version = Version::of(&file.metadata().map_err(|error| self.blame(error))?);
        if self.0.stored.version.is_still(&version) { Ok(()) } else { Err(self.reject(CHANGED)) }
    }

    /// Says that these bytes will be read from front to back, so that a server can begin to send them.
    pub fn announce(&self, bytes: Range<u64>) {
        if let Medium::Remote(download) = &self.0.medium {
            download.announce(bytes);
        }
    }

    /// Appends `len` bytes from `offset` to `buffer`, without zeroing it first.
    pub fn read(&self, offset: u64, len: usize, buffer: &mut Vec<u8>) -> io::Result<()> {
        let too_short = || io::Error::new(io::ErrorKind::InvalidData, "it ends too early");
        if offset.saturating_add(len as u64) > self.len() {
            return Err(too_short());
        }
        buffer.reserve(len);
        let (start, end) = (buffer.len(), buffer.len() + len);
        while buffer.len() < end {
            let (at, missing) = (offset + (buffer.len() - start) as u64, end - buffer.len());
            let file = match &self.0.medium {
                Medium::Local(file) => file,
                Medium::Remote(download) => {
                    buffer.extend_from_slice(&download.bytes_at(at, missing)?);
                    continue;
                }
            };
            let room = &mut buffer.spare_capacity_mut()[..missing];
            let read =
                rustix::io::retry_on_intr(|| rustix::io::pread(file, &mut *room, at).map(|(read, _)| read.len()))?;
            if read == 0 {
                return Err(too_short());
            }
            // SAFETY: `pread` has filled that many bytes of the spare capacity.
            unsafe { buffer.set_len(buffer.len() + read) };
        }
        Ok(())
    }

    /// The `len` bytes from `offset`.
    pub fn bytes(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read(offset, len, &mut bytes).map(|()| bytes).map_err(|error| self.blame(error))
    }

    /// The bytes from `offset` on.
    pub fn cursor(&self, offset: u64) -> Cursor {
        Cursor { source: self.clone(), offset }
    }

    /// The error for a failure to read or decode this file.
    pub fn blame(&self, error: io::Error) -> Error {
        match error.raw_os_error() {
            Some(_) => refused(&self.0.stored.path)(error),
            None => self.reject(error),
        }
    }

    pub fn reject(&self, message: impl Display) -> Error {
        Error::File { path: self.0.stored.path.clone(), message: message.to_string() }
    }

    /// Calls into a library that meets some kinds of damage with a panic.
    pub fn guard<T, E: Display>(&self, call: impl FnOnce() -> Result<T, E>) -> Result<T> {
        match catch_unwind(AssertUnwindSafe(call)) {
            Ok(result) => result.map_err(|error| self.reject(error)),
            Err(_) => Err(self.reject("it is damaged")),
        }
    }
}

/// Reads on from an offset of its own.
pub(crate) struct Cursor {
    source: Source,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = match &self.source.0.medium {
            Medium::Local(file) => rustix::io::pread(file, buffer, self.offset)?,
            Medium::Remote(download) => download.bytes_at(self.offset, buffer.len())?.as_ref().read(buffer)?,
        };
        self.offset += read as u64;
        Ok(read)
    }
}
