//! What travels between processes: encoded chunks, a few megabytes at a time, and each task's report of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::storage::Size;
use crate::{Chunks, Codec, Data, Error, Measure, Result, Spool, Task, read_frame, write_frame};

const BLOCK_BYTES: usize = 2 << 20;
/// The place in the order of blocks that marks a report.
const REPORT: u64 = u64::MAX;

/// Some output of one task.
#[derive(Clone, Debug)]
pub struct Block {
    /// Its bucket of a shuffle.
    pub key: usize,
    /// Whether the driver wants it as soon as it is computed.
    pub is_sent: bool,
    /// A frame for each chunk, then eight bytes for its place among all the blocks of its stage.
    pub bytes: Vec<u8>,
}

/// What a task made.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Report {
    pub size: Size,
    /// The encoded bytes for each key.
    pub keys: BTreeMap<usize, usize>,
    /// The rows, nanoseconds and spilled bytes of each step.
    pub steps: Vec<(usize, u64, usize)>,
    /// Whether the blocks come with it.
    pub is_sent: bool,
}

impl Report {
    pub fn bytes(&self) -> usize {
        self.keys.values().sum()
    }

    pub fn to_block(&self) -> Result<Block> {
        Ok(Block::new(0, REPORT, postcard::to_stdvec(self)?, true))
    }

    /// Takes the report from among a task's blocks.
    pub fn take_from(blocks: &mut Vec<Block>) -> Result<Self> {
        let report = blocks.extract_if(.., |block| block.is_report()).next().ok_or(Error::Lost)?;
        Ok(postcard::from_bytes(report.frames())?)
    }
}

impl Block {
    fn new(key: usize, place: u64, mut bytes: Vec<u8>, is_sent: bool) -> Self {
        bytes.extend(place.to_le_bytes());
        Self { key, is_sent, bytes }
    }

    fn place(&self) -> u64 {
        self.bytes.last_chunk().map_or(REPORT, |place| u64::from_le_bytes(*place))
    }

    pub(super) fn is_report(&self) -> bool {
        self.place() == REPORT
    }

    pub(super) fn frames(&self) -> &[u8] {
        &self.bytes[..self.bytes.len().saturating_sub(size_of::<u64>())]
    }
}

/// The chunk in each frame.
pub(super) fn decode<T>(mut frames: &[u8], codec: Codec<T>) -> impl Iterator<Item = Result<Vec<T>>> {
    std::iter::from_fn(move || (!frames.is_empty()).then(|| (codec.decode)(read_frame(&mut frames)?)))
}

/// The chunks of some blocks, each of which is fetched and decoded when its turn comes.
pub(super) fn chunks_of<T: Data>(
    blocks: impl Iterator<Item = Result<Arc<Block>>> + Send + 'static,
    codec: Codec<T>,
) -> Chunks<T> {
    Box::new(blocks.flat_map(move |block| match block {
        Ok(block) => decode(block.frames(), codec).collect(),
        Err(failure) => vec![Err(failure)],
    }))
}

const BLOCKS: Codec<Arc<Block>> = Codec {
    measure: Measure { bytes: |blocks| blocks.iter().map(|block| block.bytes.len()).sum(), ..Measure::SHALLOW },
    encode: |blocks, bytes| {
        bytes.extend(blocks[0].key.to_le_bytes().iter().chain(&blocks[0].bytes));
        Ok(())
    },
    decode: |bytes| {
        let (key, bytes) = bytes.split_first_chunk().ok_or(Error::Lost)?;
        Ok(vec![Arc::new(Block { key: usize::from_le_bytes(*key), is_sent: false, bytes: bytes.into() })])
    },
};

/// A task's input, which arrives in any order. It spills.
pub(crate) struct Inbox {
    spool: Spool<Arc<Block>>,
    /// The key of each block and its number in the spool, by its place.
    blocks: BTreeMap<u64, (usize, usize)>,
}

impl Inbox {
    pub(super) fn new(input: impl Iterator<Item = Result<Block>>, task: &Task) -> Result<Self> {
        let mut inbox = Self { spool: task.spool(BLOCKS), blocks: BTreeMap::new() };
        for block in input.filter(|block| !block.as_ref().is_ok_and(Block::is_report)) {
            let block = block?;
            inbox.blocks.insert(block.place(), (block.key, inbox.blocks.len()));
            inbox.spool.push(vec![block.into()])?;
        }
        Ok(inbox)
    }

    /// The chunks in the order of the stage that made them: all together, or else key by key.
    pub fn read<T: Data>(self: &Arc<Self>, codec: Codec<T>, by_key: bool) -> Vec<Chunks<T>> {
        let mut groups = BTreeMap::from_iter((!by_key).then_some((0, Vec::new())));
        self.blocks.values().for_each(|&(key, at)| groups.entry(if by_key { key } else { 0 }).or_default().push(at));
        let read = |numbers: Vec<usize>| {
            let inbox = self.clone();
            chunks_of(numbers.into_iter().map(move |number| Ok(inbox.spool.get(number)?.remove(0))), codec)
        };
        groups.into_values().map(read).collect()
    }
}

/// A task's output, which is held back until the task has succeeded. It spills.
pub(crate) struct Outbox {
    spool: Spool<Arc<Block>>,
    first_place: u64,
    count: usize,
    pub(super) report: Report,
}

impl Outbox {
    pub(super) fn new(first_partition: usize, task: &Task) -> Self {
        Self {
            spool: task.spool(BLOCKS),
            first_place: (first_partition as u64) << 32,
            count: 0,
            report: Report::default(),
        }
    }

    /// Encodes chunks under a key, until the outbox has `most_rows`.
    pub fn send<T>(&mut self, key: usize, mut chunks: Chunks<T>, codec: Codec<T>, most_rows: usize) -> Result<()> {
        let mut bytes = Vec::new();
        while self.report.size.rows < most_rows
            && let Some(chunk) = chunks.next().transpose()?
        {
            self.report.size += Size::of(&chunk, codec.measure);
            if !chunk.is_empty() {
                write_frame(&mut bytes, |bytes| (codec.encode)(&chunk, bytes))?;
            }
            if bytes.len() >= BLOCK_BYTES {
                self.seal(key, std::mem::take(&mut bytes))?;
            }
        }
        if bytes.is_empty() { Ok(()) } else { self.seal(key, bytes) }
    }

    fn seal(&mut self, key: usize, frames: Vec<u8>) -> Result<()> {
        *self.report.keys.entry(key).or_default() += frames.len();
        let block = Block::new(key, self.first_place + self.count as u64, frames, false);
        self.count += 1;
        self.spool.push(vec![block.into()])
    }

    pub(super) fn into_blocks(self) -> impl Iterator<Item = Result<Block>> + Send {
        let is_sent = self.report.is_sent;
        (0..self.count)
            .map(move |number| Ok(Block { is_sent, ..Arc::unwrap_or_clone(self.spool.get(number)?.remove(0)) }))
    }
}
