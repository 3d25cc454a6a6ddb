//! The bytes of a file. Every format reads through [`Source`], which also notices a file that changes.
#![allow(unsafe_code)]

use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rddql_expr::{Error, Result};
use serde::{Deserialize, Serialize};

use super::refused;

/// The path that stands for standard input.
pub(crate) const STDIN: &str = "-";

/// A file as it was when it was listed. It is not kept open, as a table may have more files than a process may.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredFile {
    pub path: PathBuf,
    pub version: Version,
    /// All that a pipe gave.
    #[serde(skip)]
    pub spool: Option<Arc<File>>,
}

/// What tells one state of a file from another.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Version {
    pub len: u64,
    pub(super) stamp: Stamp,
    /// Other machines may number their files differently.
    #[serde(skip)]
    inode: Option<u64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Stamp {
    Modified(i64, i64),
}

impl Version {
    fn of(metadata: &Metadata) -> Self {
        Self {
            len: metadata.len(),
            stamp: Stamp::Modified(metadata.mtime(), metadata.mtime_nsec()),
            inode: Some(metadata.ino()),
        }
    }

    fn is_still(&self, now: &Self) -> bool {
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
                *spooled = Some(Self::spooled("stdin".into(), io::stdin().lock(), temp_dir)?);
            }
            return Ok(spooled.clone().expect("it has been spooled"));
        }
        match fs::metadata(&path).map_err(refused(&path))? {
            metadata if metadata.is_file() => Ok(Self { path, version: Version::of(&metadata), spool: None }),
            _ => Self::spooled(path.clone(), File::open(&path).map_err(refused(&path))?, temp_dir),
        }
    }

    fn spooled(path: PathBuf, mut input: impl Read, temp_dir: &Path) -> Result<Self> {
        let mut spool = tempfile::tempfile_in(temp_dir).map_err(refused(temp_dir))?;
        let metadata = io::copy(&mut input, &mut spool).and_then(|_| spool.metadata()).map_err(refused(&path))?;
        Ok(Self { path, version: Version::of(&metadata), spool: Some(spool.into()) })
    }

    /// Fails if the file is no longer the one that was listed.
    pub fn open(&self) -> Result<Source> {
        let file = self.spool.clone().map_or_else(|| File::open(&self.path).map(Arc::new), Ok);
        let source = Source(Arc::new(Open { file: file.map_err(refused(&self.path))?, stored: self.clone() }));
        source.check().map(|()| source)
    }
}

/// An open file, read by position so that the columns of a split can share it.
#[derive(Clone)]
pub(crate) struct Source(Arc<Open>);

struct Open {
    stored: StoredFile,
    file: Arc<File>,
}

impl Source {
    pub fn len(&self) -> u64 {
        self.0.stored.version.len
    }

    /// Fails if the file has changed. Checking after each read keeps rows of a newer file from ever being given.
    pub fn check(&self) -> Result<()> {
        let version = Version::of(&self.0.file.metadata().map_err(|error| self.blame(error))?);
        if self.0.stored.version.is_still(&version) { Ok(()) } else { Err(self.reject("it changed during the query")) }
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
            let room = &mut buffer.spare_capacity_mut()[..missing];
            let read = rustix::io::retry_on_intr(|| {
                rustix::io::pread(&self.0.file, &mut *room, at).map(|(read, _)| read.len())
            })?;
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
        let read = rustix::io::pread(&self.source.0.file, buffer, self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}
