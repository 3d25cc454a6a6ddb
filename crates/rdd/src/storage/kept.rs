//! A sequence of chunks that is kept to be read again, and computed again from where it broke off if a block is lost.

use std::sync::Arc;

use super::{Policy, Size, Stored};
use crate::attempt::without_effects;
use crate::context::Job;
use crate::error::transient;
use crate::{Cancellation, Chunks, Codec, Context, Data, Error, Measure, Result, Step, Task};

/// Chunks are stored, and so evicted, this many bytes at a time.
const BLOCK_BYTES: usize = 4 << 20;

/// Computes the same chunks again.
pub(crate) type Recompute<T> = Box<dyn FnOnce(&Task) -> Result<Chunks<T>> + Send>;

/// Gathers chunks into a [`Kept`].
pub(crate) struct Keeper<'a, T> {
    policy: &'a Policy<T>,
    task: &'a Task,
    blocks: Vec<Arc<Stored<T>>>,
    chunks: Vec<Vec<T>>,
    sizes: Vec<Size>,
    bytes: usize,
}

impl<'a, T: Data> Keeper<'a, T> {
    pub fn new(policy: &'a Policy<T>, task: &'a Task) -> Self {
        Self { policy, task, blocks: Vec::new(), chunks: Vec::new(), sizes: Vec::new(), bytes: 0 }
    }

    pub fn push(&mut self, chunk: Vec<T>) -> Result<()> {
        let size = Size::of(&chunk, self.policy.measure);
        if size.rows > 0 {
            self.chunks.push(chunk);
            self.sizes.push(size);
            self.bytes += size.bytes;
        }
        if self.bytes >= BLOCK_BYTES.min(self.task.share() / 2) { self.seal() } else { Ok(()) }
    }

    fn seal(&mut self) -> Result<()> {
        if !self.chunks.is_empty() {
            let (chunks, sizes) = (std::mem::take(&mut self.chunks), std::mem::take(&mut self.sizes));
            self.blocks.push(Stored::new(chunks, sizes, self.policy, self.task)?);
        }
        self.bytes = 0;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Kept<T>> {
        self.seal()?;
        let reorderings = self.task.job.context.reorderings();
        Ok(Kept { blocks: self.blocks.into(), measure: self.policy.measure, reorderings })
    }
}

#[derive(Clone)]
pub(crate) struct Kept<T> {
    blocks: Arc<[Arc<Stored<T>>]>,
    measure: Measure<T>,
    reorderings: u64,
}

impl<T: Data> Kept<T> {
    pub fn all(chunks: impl Iterator<Item = Result<Vec<T>>>, policy: &Policy<T>, task: &Task) -> Result<Self> {
        let mut keeper = Keeper::new(policy, task);
        for chunk in chunks {
            keeper.push(chunk?)?;
        }
        keeper.finish()
    }

    pub fn size(&self) -> Size {
        self.blocks.iter().map(|block| block.size()).sum()
    }

    pub fn lose(&self) {
        self.blocks.iter().for_each(|block| block.lose());
    }

    /// Each block as a sequence of its own.
    pub fn by_block(&self) -> impl Iterator<Item = Self> {
        self.blocks.iter().map(|block| Self { blocks: [block.clone()].into(), ..*self })
    }

    /// A copy of each chunk, made when it is asked for.
    pub fn read(&self, task: &Task, recompute: Option<Recompute<T>>) -> Chunks<T> {
        self.clone().chunks(task, recompute, Stored::read)
    }

    /// The chunks themselves, for the only reader that they will have.
    pub fn into_chunks(self, task: &Task, recompute: Option<Recompute<T>>) -> Chunks<T> {
        self.chunks(task, recompute, Stored::take)
    }

    fn chunks(self, task: &Task, mut recompute: Option<Recompute<T>>, fetch: Fetch<T>) -> Chunks<T> {
        let (task, mut block, mut part, mut rows, mut again) = (task.clone(), 0, 0, 0, None::<Chunks<T>>);
        let mut next = move || {
            task.check_cancelled()?;
            if again.is_none() {
                let Some(stored) = self.blocks.get(block) else { return Ok(None) };
                if recompute.is_some() && task.job.may_fail && task.job.context.0.faults.strikes() {
                    stored.lose();
                }
                if let Some(chunk) = fetch(stored, part)? {
                    rows += stored.sizes[part].rows;
                    (block, part) = if part + 1 == stored.sizes.len() { (block + 1, 0) } else { (block, part + 1) };
                    return Ok(Some(chunk));
                }
                let recompute = recompute.take().ok_or(Error::Lost)?;
                if rows > 0 && task.job.context.reorderings() != self.reorderings {
                    self.blocks[0].lose();
                    return Err(transient("a cached partition was lost while it was read"));
                }
                again = Some(self.measure.resume(without_effects(|| recompute(&task.recovering()))?, rows));
            }
            without_effects(|| again.as_mut().and_then(Iterator::next).transpose())
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }
}

type Fetch<T> = fn(&Stored<T>, usize) -> Result<Option<Vec<T>>>;

/// Chunks that are set aside to be read in any order. They spill like everything else that is stored.
pub struct Spool<T> {
    policy: Policy<T>,
    task: Task,
    chunks: Vec<Arc<Stored<T>>>,
}

impl Task {
    /// An empty spool.
    pub fn spool<T>(&self, codec: Codec<T>) -> Spool<T> {
        Spool { policy: codec.into(), task: self.clone(), chunks: Vec::new() }
    }
}

impl Context {
    /// An empty spool that belongs to no job.
    pub fn spool<T>(&self, name: &'static str, codec: Codec<T>) -> Spool<T> {
        Step::<T>::new(name).label.task(&Job::new(self, Cancellation::default()), false).spool(codec)
    }
}

impl<T: Data> Spool<T> {
    /// Adds a chunk after the others.
    pub fn push(&mut self, chunk: Vec<T>) -> Result<()> {
        let size = Size::of(&chunk, self.policy.measure);
        self.chunks.push(Stored::new(vec![chunk], vec![size], &self.policy, &self.task)?);
        Ok(())
    }

    /// A copy of the chunk with this number.
    pub fn get(&self, index: usize) -> Result<Vec<T>> {
        Ok(self.chunks[index].read(0)?.ok_or(Error::Lost)?)
    }
}
