//! Reads an object by ranges. A request takes long to begin, so its bytes are asked for before they are needed.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Mutex;

use bytes::Bytes;
use object_store::GetOptions;
use tokio::task::JoinHandle;

use super::Remote;
use super::client::{runtime, wait};
use super::failure::explained;
use crate::storage::source::{CHANGED, Version};

const PART_BYTES: u64 = 2 << 20;
/// How many parts of a run may be on their way beyond the one that is being read.
const PARTS_AHEAD: u64 = 2;
/// The first read that nobody announced fetches this much, and each further one twice as much as the last.
const LEAST_GUESS_BYTES: u64 = 16 << 10;
const MOST_GUESS_BYTES: u64 = 4 * PART_BYTES;

/// An open object.
pub(crate) struct Download {
    object: Remote,
    version: Version,
    runs: Mutex<Runs>,
}

#[derive(Default)]
struct Runs {
    announced: Vec<Run>,
    guessed: Run,
}

/// Bytes that are read from front to back. Only the few parts around the latest read are kept.
#[derive(Default)]
struct Run {
    bytes: Range<u64>,
    parts: BTreeMap<u64, Part>,
}

enum Part {
    Coming(JoinHandle<io::Result<Bytes>>),
    Here(Bytes),
}

impl Download {
    pub fn new(object: Remote, version: Version) -> Self {
        Self { object, version, runs: Mutex::default() }
    }

    /// Begins to fetch bytes that will be read from front to back.
    pub fn announce(&self, bytes: Range<u64>) {
        let mut run = Run { bytes: bytes.start..bytes.end.min(self.version.len), parts: BTreeMap::new() };
        self.fetch_from(&mut run, 0);
        self.runs.lock().expect("nothing panics with the lock").announced.push(run);
    }

    /// Some bytes from `offset`, where `wanted` are about to be read. There are none only at the end.
    pub fn bytes_at(&self, offset: u64, wanted: usize) -> io::Result<Bytes> {
        if offset >= self.version.len {
            return Ok(Bytes::new());
        }
        let Runs { announced, guessed } = &mut *self.runs.lock().expect("nothing panics with the lock");
        let run = match announced.iter_mut().find(|run| run.bytes.contains(&offset)) {
            Some(run) => run,
            None if guessed.bytes.contains(&offset) => guessed,
            None => {
                let guess = (2 * (guessed.bytes.end - guessed.bytes.start)).clamp(LEAST_GUESS_BYTES, MOST_GUESS_BYTES);
                let end = (offset + guess.max(wanted as u64)).min(self.version.len);
                *guessed = Run { bytes: offset..end, parts: BTreeMap::new() };
                guessed
            }
        };
        let (index, within) = ((offset - run.bytes.start) / PART_BYTES, (offset - run.bytes.start) % PART_BYTES);
        self.fetch_from(run, index);
        let bytes = match &mut run.parts.remove(&index).expect("it has been asked for") {
            Part::Coming(request) => wait(request)??,
            Part::Here(bytes) => bytes.clone(),
        };
        run.parts.insert(index, Part::Here(bytes.clone()));
        Ok(bytes.slice(within as usize..bytes.len().min(within as usize + wanted)))
    }

    fn fetch_from(&self, run: &mut Run, first: u64) {
        // A reader may step back from a page's header to the page before it.
        run.parts.retain(|&index, _| (first.saturating_sub(1)..=first + 2 * PARTS_AHEAD).contains(&index));
        for index in first..=first + PARTS_AHEAD {
            let start = run.bytes.start + index * PART_BYTES;
            if start < run.bytes.end {
                run.parts.entry(index).or_insert_with(|| self.request(start..run.bytes.end.min(start + PART_BYTES)));
            }
        }
    }

    fn request(&self, bytes: Range<u64>) -> Part {
        let (Remote { store, key, .. }, version) = (self.object.clone(), self.version.clone());
        Part::Coming(runtime().spawn(async move {
            let len = bytes.end - bytes.start;
            let answer = store.get_opts(&key, GetOptions::new().with_range(Some(bytes))).await.map_err(explained)?;
            if !version.is_still(&Version::of_object(&answer.meta)) {
                return Err(io::Error::other(CHANGED));
            }
            let bytes = answer.bytes().await.map_err(explained)?;
            if bytes.len() as u64 == len { Ok(bytes) } else { Err(io::Error::other("the server sent too few bytes")) }
        }))
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        if let Self::Coming(request) = self {
            request.abort();
        }
    }
}
