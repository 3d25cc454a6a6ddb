//! An open file, read by position so that the columns of a split can share it.
#![allow(unsafe_code)]

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};
use rddql_expr::{Error, Result};

use super::damaged;

#[derive(Clone)]
pub(super) struct Source {
    file: Arc<File>,
    path: Arc<Path>,
    pub version: Version,
}

/// What tells one state of a file from another.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Version {
    len: u64,
    inode: u64,
    modified: (i64, i64),
}

impl Version {
    fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self { len: metadata.len(), inode: metadata.ino(), modified: (metadata.mtime(), metadata.mtime_nsec()) })
    }
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let open = |file: File| Ok(Self { version: Version::of(&file)?, file: Arc::new(file), path: path.into() });
        File::open(path).and_then(open).map_err(|source| Error::Io { path: path.into(), source })
    }

    /// Fails if the file is no longer the one whose footer was read.
    pub fn check(&self, expected: Version) -> Result<()> {
        let is_same = Version::of(&self.file).map_err(|error| self.blame(error))? == expected;
        if is_same { Ok(()) } else { Err(self.reject("it changed during the query")) }
    }

    /// Appends `len` bytes from `offset` to `buffer`, without zeroing it first.
    pub fn read(&self, offset: u64, len: usize, buffer: &mut Vec<u8>) -> io::Result<()> {
        if offset.saturating_add(len as u64) > self.version.len {
            return Err(damaged("it ends too early"));
        }
        buffer.reserve(len);
        let (start, end) = (buffer.len(), buffer.len() + len);
        while buffer.len() < end {
            let (at, missing) = (offset + (buffer.len() - start) as u64, end - buffer.len());
            let room = &mut buffer.spare_capacity_mut()[..missing];
            let read = rustix::io::retry_on_intr(|| {
                rustix::io::pread(&self.file, &mut *room, at).map(|(read, _)| read.len())
            })?;
            if read == 0 {
                return Err(damaged("it ends too early"));
            }
            // SAFETY: `pread` has filled that many bytes of the spare capacity.
            unsafe { buffer.set_len(buffer.len() + read) };
        }
        Ok(())
    }

    /// The error for a failure to read or decode this file.
    pub fn blame(&self, error: io::Error) -> Error {
        match error.raw_os_error() {
            Some(_) => Error::Io { path: self.path.to_path_buf(), source: error },
            None => self.reject(error),
        }
    }

    pub fn reject(&self, message: impl Display) -> Error {
        Error::File { path: self.path.to_path_buf(), message: message.to_string() }
    }

    /// Calls into the `parquet` crate, which meets some kinds of damage with a panic.
    pub fn guard<T, E: Display>(&self, call: impl FnOnce() -> Result<T, E>) -> Result<T> {
        match catch_unwind(AssertUnwindSafe(call)) {
            Ok(result) => result.map_err(|error| self.reject(error)),
            Err(_) => Err(self.reject("it is damaged")),
        }
    }
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.version.len
    }
}

impl ChunkReader for Source {
    type T = io::BufReader<Cursor>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(io::BufReader::new(Cursor { file: self.file.clone(), offset: start }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let mut bytes = Vec::new();
        self.read(start, length, &mut bytes)?;
        Ok(bytes.into())
    }
}

/// Reads on from an offset of its own, where a cloned [`File`] would share one.
pub(super) struct Cursor {
    file: Arc<File>,
    offset: u64,
}

impl io::Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = rustix::io::pread(&self.file, buffer, self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}
