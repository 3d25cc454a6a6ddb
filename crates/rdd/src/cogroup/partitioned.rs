//! `groupByKey` as a shuffle of both sides.
//!
//! A reducer gets the grouped side's rows first. If they are more than its share of memory, it splits its blocks
//! again. If they are all one key, it groups a slice of them at a time, and streams the other side through each.

use std::sync::Arc;

use parking_lot::Mutex;

use super::tag::{Tagged, tagged_codec, union, untag};
use super::{CoGroup, Grouped, Head, INDEX_BYTES_PER_ROW, Side, group_by_key, streamed_rows};
use crate::{Blocks, Buckets, Chunks, Pieces, Rdd, Result, Task, lazily, one_chunk};

/// One of several passes of the same streamed rows, each through another slice of a key's grouped rows.
pub struct Pass {
    /// A bit for each streamed row: whether it has found a partner.
    matched: Arc<Mutex<Vec<u64>>>,
    position: usize,
    is_last: bool,
}

impl Pass {
    /// Notes whether each of the next streamed rows has found a partner now, and tells whether it had before.
    pub fn record(&mut self, matched_now: impl Iterator<Item = bool>) -> Vec<bool> {
        let mut words = self.matched.lock();
        let record = |is_matched: bool| {
            let (word, bit) = (self.position / 64, self.position % 64);
            if word == words.len() {
                words.push(0);
            }
            let before = words[word] >> bit & 1 == 1;
            words[word] |= u64::from(is_matched) << bit;
            self.position += 1;
            before
        };
        matched_now.map(record).collect()
    }

    /// Whether this is the pass to emit streamed rows by whether they matched.
    pub fn is_last(&self) -> bool {
        self.is_last
    }
}

pub(super) fn rdd<C: CoGroup>(
    cogroup: Arc<C>,
    keys: &str,
    grouped: Rdd<Tagged<C>>,
    streamed: Rdd<Tagged<C>>,
) -> Rdd<Grouped<C>> {
    let (step, splitter) = (group_by_key(format_args!("partitioned: {keys}")), cogroup.clone());
    union::<C>("both sides", vec![grouped, streamed]).shuffle(
        step,
        tagged_codec::<C>(),
        cogroup.reducers(),
        move |chunk, buckets| split(&*splitter, chunk, buckets),
        move |blocks, task| reduce(cogroup.clone(), blocks, task),
    )
}

fn split<C: CoGroup>(cogroup: &C, chunk: Vec<Tagged<C>>, buckets: Buckets) -> Result<Pieces<Tagged<C>>> {
    let (grouped, streamed) = chunk.into_iter().partition(|(side, _)| *side == Side::Grouped);
    let mut pieces = Vec::new();
    for (side, rows) in [(Side::Grouped, untag(grouped)), (Side::Streamed, untag(streamed))] {
        if !rows.is_empty() {
            let tag =
                |(bucket, piece): (usize, Vec<C::In>)| (bucket, piece.into_iter().map(|rows| (side, rows)).collect());
            pieces.extend(cogroup.split(side, rows, buckets)?.into_iter().map(tag));
        }
    }
    Ok(pieces)
}

/// A reducer's elements one by one, of which the grouped ones come first.
type Elements<C> = std::iter::Peekable<Box<dyn Iterator<Item = Result<Tagged<C>>> + Send>>;

fn elements<C: CoGroup>(blocks: &Blocks<Tagged<C>>, task: &Task) -> Elements<C> {
    let each = |chunk: Result<Vec<_>>| match chunk {
        Ok(chunk) => chunk.into_iter().map(Ok).collect(),
        Err(failure) => vec![Err(failure)],
    };
    (Box::new(blocks.read(task).flat_map(each)) as Box<dyn Iterator<Item = _> + Send>).peekable()
}

/// The next grouped rows up to about `most_bytes`, and whether they are the last.
fn slice<C: CoGroup>(elements: &mut Elements<C>, most_bytes: usize) -> Result<(Vec<C::In>, bool)> {
    let (mut rows, mut bytes, measure) = (Vec::new(), 0, C::CODEC.measure);
    let is_grouped = |element: &Result<Tagged<C>>| !matches!(element, Ok((Side::Streamed, _)));
    while bytes <= most_bytes
        && let Some((_, element)) = elements.next_if(is_grouped).transpose()?
    {
        bytes += (measure.bytes)(std::slice::from_ref(&element)) + INDEX_BYTES_PER_ROW * (measure.rows)(&element);
        rows.push(element);
    }
    Ok((rows, !elements.peek().is_some_and(is_grouped)))
}

fn reduce<C: CoGroup>(cogroup: Arc<C>, blocks: Blocks<Tagged<C>>, task: &Task) -> Result<Chunks<Grouped<C>>> {
    let (mut rest, most_bytes) = (elements::<C>(&blocks, task), task.share());
    let (mut first, mut is_all) = slice::<C>(&mut rest, most_bytes)?;
    let task = task.clone();
    if !is_all && let Some(buckets) = blocks.split_again(&task)? {
        return Ok(Box::new(buckets.into_iter().flat_map(move |bucket| {
            let (cogroup, task) = (cogroup.clone(), task.clone());
            lazily(move || reduce(cogroup, bucket, &task))
        })));
    }
    if !is_all && !cogroup.can_slice() {
        let mut reserved = task.reserve(0)?;
        while !is_all {
            let more;
            (more, is_all) = slice::<C>(&mut rest, most_bytes)?;
            reserved.grow((C::CODEC.measure.bytes)(&more))?;
            first.extend(more);
        }
    }
    if is_all {
        return probed(&*cogroup, first, rest, None, &task);
    }
    let (matched, mut next) = (Arc::default(), Some(Ok((first, false))));
    let passes = std::iter::from_fn(move || {
        let current = next.take()?;
        next = matches!(current, Ok((_, false))).then(|| slice::<C>(&mut rest, most_bytes));
        let (cogroup, streamed, task) = (cogroup.clone(), elements::<C>(&blocks, &task), task.clone());
        let matched = Arc::clone(&matched);
        Some(lazily(move || {
            let (rows, is_last) = current?;
            probed(&*cogroup, rows, streamed, Some(Pass { matched, position: 0, is_last }), &task)
        }))
    });
    Ok(Box::new(passes.flatten()))
}

/// The groups of `rows`, then the streamed ones of `elements`.
fn probed<C: CoGroup>(
    cogroup: &C,
    rows: Vec<C::In>,
    elements: Elements<C>,
    pass: Option<Pass>,
    task: &Task,
) -> Result<Chunks<Grouped<C>>> {
    let (count, mut reserved) = (C::CODEC.measure.rows_of(&rows), task.reserve((C::CODEC.measure.bytes)(&rows))?);
    let groups = cogroup.group(rows, task)?;
    reserved.set(cogroup.bytes(&groups));
    let unmatched_part = cogroup.has_unmatched().then_some((0, 1));
    let head = Head { groups: Arc::new(groups), rows: count, unmatched_part, pass, reserved: Some(reserved) };
    let streamed = elements.map(|element| Ok(streamed_rows::<C>(vec![element?])));
    Ok(Box::new(one_chunk(vec![Grouped::Head(head)]).chain(streamed).chain(one_chunk(vec![Grouped::End]))))
}
