//! The files that blocks spill to.
//!
//! A spill file has no name from the moment that it is made. So nobody else can open it, and it is gone when the last
//! of its blocks is dropped or the process ends, however it ends.

use std::fs::File;
use std::hash::BuildHasher;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::{Error, Result};

/// Blocks share a file up to this size: space comes back a file at a time, but a process may open only so many.
const FILE_BYTES: u64 = 1 << 30;

pub(crate) struct SpillFolder {
    pub path: PathBuf,
    /// The file being filled, and how much of it is taken.
    current: Mutex<(Weak<File>, u64)>,
    written: AtomicU64,
}

/// Some bytes in a spill file.
#[derive(Clone)]
pub(super) struct Extent {
    file: Arc<File>,
    offset: u64,
    len: usize,
    checksum: u64,
}

impl SpillFolder {
    pub fn new(path: PathBuf) -> Self {
        Self { path, current: Mutex::default(), written: AtomicU64::new(0) }
    }

    pub fn bytes_written(&self) -> u64 {
        self.written.load(Relaxed)
    }

    /// Writes `bytes` at once, and gives an extent for each of the stretches that end at `ends`.
    pub(super) fn write(&self, bytes: &[u8], ends: &[usize]) -> Result<Vec<Extent>> {
        let refused = |cause| Error::Spill { folder: self.path.clone(), cause };
        let (file, offset) = self.allocate(bytes.len() as u64).map_err(refused)?;
        file.write_all_at(bytes, offset).map_err(refused)?;
        self.written.fetch_add(bytes.len() as u64, Relaxed);
        let extent = |(&start, &end): (&usize, &usize)| Extent {
            file: file.clone(),
            offset: offset + start as u64,
            len: end - start,
            checksum: checksum(&bytes[start..end]),
        };
        Ok([0].iter().chain(ends).zip(ends).map(extent).collect())
    }

    fn allocate(&self, len: u64) -> std::io::Result<(Arc<File>, u64)> {
        let mut current = self.current.lock();
        let (file, offset) = match current.0.upgrade().filter(|_| current.1 < FILE_BYTES) {
            Some(file) => (file, current.1),
            None => (Arc::new(tempfile::tempfile_in(&self.path)?), 0),
        };
        *current = (Arc::downgrade(&file), offset + len);
        Ok((file, offset))
    }
}

impl Extent {
    /// The bytes, unless they cannot be read or are not those that were written.
    pub fn read(&self) -> Option<Vec<u8>> {
        let mut bytes = vec![0; self.len];
        self.file.read_exact_at(&mut bytes, self.offset).ok()?;
        (checksum(&bytes) == self.checksum).then_some(bytes)
    }
}

fn checksum(bytes: &[u8]) -> u64 {
    foldhash::quality::FixedState::default().hash_one(bytes)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn a_spill_file_has_no_name_and_damage_to_it_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let extents = SpillFolder::new(folder.path().into()).write(b"firstsecondthird", &[5, 11, 16]).unwrap();
        let file = &extents[0].file;
        assert_eq!((file.metadata().unwrap().nlink(), folder.path().read_dir().unwrap().count()), (0, 0));

        file.write_all_at(b"x", 7).unwrap();
        file.set_len(15).unwrap();
        assert_eq!(Vec::from_iter(extents.iter().map(Extent::read)), [Some(b"first".to_vec()), None, None]);
    }
}
