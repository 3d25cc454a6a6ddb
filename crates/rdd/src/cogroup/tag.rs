//! The first two steps of a join: each side is tagged, and the two are united.

use super::{CoGroup, Side};
use crate::storage::{read_frame, write_frame};
use crate::{Codec, Measure, Rdd, Step};

pub(super) type Tagged<C> = (Side, <C as CoGroup>::In);

pub(super) fn tagged_codec<C: CoGroup>() -> Codec<Tagged<C>> {
    let measure = Measure::<Tagged<C>> {
        rows: |(_, rows)| (C::CODEC.measure.rows)(rows),
        bytes: |chunk| chunk.iter().map(|(_, rows)| (C::CODEC.measure.bytes)(std::slice::from_ref(rows))).sum(),
        skip: |(side, rows), count| (side, (C::CODEC.measure.skip)(rows, count)),
    };
    Codec {
        measure,
        encode: |chunk, bytes| {
            chunk.iter().try_for_each(|(side, rows)| {
                bytes.push(u8::from(*side == Side::Streamed));
                write_frame(bytes, |bytes| (C::CODEC.encode)(std::slice::from_ref(rows), bytes))
            })
        },
        decode: |mut bytes| {
            let mut chunk = Vec::new();
            while let Some(&is_streamed) = bytes.split_off_first() {
                let side = if is_streamed == 1 { Side::Streamed } else { Side::Grouped };
                chunk.extend((C::CODEC.decode)(read_frame(&mut bytes)?)?.into_iter().map(|rows| (side, rows)));
            }
            Ok(chunk)
        },
    }
}

pub(super) fn tag<C: CoGroup>(input: &Rdd<C::In>, side: Side) -> Rdd<Tagged<C>> {
    let detail = if side == Side::Grouped { "tag as grouped" } else { "tag as streamed" };
    let step = Step::new("mapValues").detail(detail).measure(tagged_codec::<C>().measure);
    let tagged = move |chunk: Vec<C::In>| Ok(chunk.into_iter().map(|rows| (side, rows)).collect());
    input.map_chunks(step, input.partitioning().cloned(), tagged)
}

pub(super) fn untag<T>(chunk: Vec<(Side, T)>) -> Vec<T> {
    chunk.into_iter().map(|(_, rows)| rows).collect()
}

pub(super) fn union<C: CoGroup>(detail: &str, halves: Vec<Rdd<Tagged<C>>>) -> Rdd<Tagged<C>> {
    let context = halves[0].context().clone();
    context.union_with(Step::new("union").detail(detail).measure(tagged_codec::<C>().measure), halves)
}
