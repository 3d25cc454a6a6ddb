//! Between the chunks that steps exchange and the single elements that closures see.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Chunks, Failure, Result};

/// The elements in each chunk that is made from single ones.
pub(super) const CHUNK_ELEMENTS: usize = 4096;

/// The elements of one partition. If computing them fails they end early, and the task then fails.
pub struct Elements<T> {
    chunks: Chunks<T>,
    current: std::vec::IntoIter<T>,
    failure: Upstream,
}

/// Where [`Elements`] leave the failure that ended them.
#[derive(Clone, Default)]
pub(super) struct Upstream(Arc<Mutex<Option<Failure>>>);

impl Upstream {
    pub fn elements<T>(&self, chunks: Chunks<T>) -> Elements<T> {
        Elements { chunks, current: Vec::new().into_iter(), failure: self.clone() }
    }

    pub fn check(&self) -> Result<()> {
        self.0.lock().take().map_or(Ok(()), Err)
    }

    /// Chunks of `output`, none of which is given unless the elements behind it were sound.
    pub fn guard<U: Send + 'static>(self, output: impl Iterator<Item = U> + Send + 'static) -> Chunks<U> {
        let mut chunks = chunked(output);
        Box::new(std::iter::from_fn(move || {
            let chunk = chunks.next();
            self.check().map_or_else(|failure| Some(Err(failure)), |()| chunk)
        }))
    }
}

impl<T: 'static> Elements<T> {
    fn next_chunk(&mut self) -> Option<Vec<T>> {
        let stop = |failure| *self.failure.0.lock() = Some(failure);
        let chunk = self.chunks.next()?.map_err(stop).ok();
        if chunk.is_none() {
            self.chunks = Box::new(std::iter::empty());
        }
        chunk
    }
}

impl<T: 'static> Iterator for Elements<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        loop {
            match self.current.next() {
                Some(element) => return Some(element),
                None => self.current = self.next_chunk()?.into_iter(),
            }
        }
    }

    fn fold<B, F: FnMut(B, T) -> B>(mut self, start: B, mut f: F) -> B {
        let mut folded = std::mem::take(&mut self.current).fold(start, &mut f);
        while let Some(chunk) = self.next_chunk() {
            folded = chunk.into_iter().fold(folded, &mut f);
        }
        folded
    }
}

pub(super) fn chunked<T: Send + 'static>(elements: impl Iterator<Item = T> + Send + 'static) -> Chunks<T> {
    let mut elements = elements.fuse();
    Box::new(std::iter::from_fn(move || {
        let first = elements.next()?;
        let mut chunk = Vec::with_capacity(
            elements.size_hint().1.map_or(usize::MAX, |rest| rest.saturating_add(1)).min(CHUNK_ELEMENTS),
        );
        chunk.push(first);
        // Unlike `extend`, this lets a `flat_map` run its own loop.
        elements.by_ref().take(CHUNK_ELEMENTS - 1).for_each(|element| chunk.push(element));
        Some(Ok(chunk))
    }))
}

/// [`chunked`] for elements that may each fail.
pub(super) fn try_chunked<T: Send + 'static>(
    mut elements: impl Iterator<Item = Result<T>> + Send + 'static,
) -> Chunks<T> {
    Box::new(std::iter::from_fn(move || {
        let chunk: Result<Vec<T>> = elements.by_ref().take(CHUNK_ELEMENTS).collect();
        Some(chunk).filter(|chunk| !chunk.as_ref().is_ok_and(Vec::is_empty))
    }))
}
