//! `approx_count_distinct`, by HyperLogLog. Its standard error is 1.6%, and small groups are counted exactly.

use std::hash::BuildHasher;

use arrow::array::BinaryViewArray;

use super::{Accumulator, Aggregate, GroupIds, same_type};
use crate::column::Keys;
use crate::function::Signature::Derived;
use crate::{Column, Result, Type, simd, vectorised};

pub(super) static FUNCTIONS: &[Aggregate] = &[Aggregate {
    ignores_duplicates: true,
    ..Aggregate::new("approx_count_distinct", Derived(|args| Some((same_type(args)?.0, Type::Int64))), |call| {
        Box::new(Sketches { ty: call.args[0].ty(), sketches: Vec::new(), heap_bytes: 0 })
    })
    .counting()
    .doc("x", "The number of distinct values: exact up to 128, and typically within 2% beyond.")
}];

const INDEX_BITS: u32 = 12;
const REGISTERS: usize = 1 << INDEX_BITS;
const EXACT_LIMIT: usize = 128;

impl Column {
    /// A hash of each value of type `ty`, the same in every process. That of a NULL is arbitrary.
    pub(crate) fn hashes(&self, ty: &Type) -> Result<Vec<u64>> {
        // The offset keeps zero from hashing to zero, and the second round spreads consecutive keys.
        let mix = |word: u64| simd::hash_word(simd::hash_word(word.wrapping_add(0x2545_f491_4f6c_dd1d)));
        let hasher = foldhash::quality::FixedState::default();
        Ok(match Keys::new(self, ty)? {
            Keys::Narrow(keys) => vectorised!(simd::map(&keys, |key| mix(key as u64))),
            Keys::Bytes(keys) => (0..self.len()).map(|row| hasher.hash_one(keys.value(row))).collect(),
        })
    }
}

#[derive(Clone)]
enum Sketch {
    /// The hashes themselves, in order.
    Few(Vec<u64>),
    /// For each value of a hash's first bits, the most zeros seen to lead the rest, plus one.
    Many(Box<[u8; REGISTERS]>),
}

impl Sketch {
    #[inline(always)]
    fn insert(&mut self, hash: u64, heap_bytes: &mut usize) {
        match self {
            Self::Few(hashes) => match hashes.binary_search(&hash) {
                Ok(_) => {}
                Err(place) if hashes.len() < EXACT_LIMIT => {
                    *heap_bytes -= 8 * hashes.capacity();
                    hashes.insert(place, hash);
                    *heap_bytes += 8 * hashes.capacity();
                }
                Err(_) => record(self.registers(heap_bytes), hash),
            },
            Self::Many(registers) => record(registers, hash),
        }
    }

    fn registers(&mut self, heap_bytes: &mut usize) -> &mut [u8; REGISTERS] {
        if let Self::Few(hashes) = self {
            let mut registers = Box::new([0; REGISTERS]);
            hashes.iter().for_each(|&hash| record(&mut registers, hash));
            *heap_bytes += REGISTERS - 8 * hashes.capacity();
            *self = Self::Many(registers);
        }
        let Self::Many(registers) = self else { unreachable!("it was just converted") };
        registers
    }

    /// Ertl's estimator, which needs no correction for small counts.
    fn estimate(&self) -> i64 {
        let registers = match self {
            Self::Few(hashes) => return hashes.len() as i64,
            Self::Many(registers) => registers,
        };
        let (size, empty) = (REGISTERS as f64, registers.iter().filter(|&&rank| rank == 0).count() as f64);
        let share = empty / size;
        let sigma = share + (1..20).map(|k| share.powi(1 << k) * f64::from(1 << (k - 1))).sum::<f64>();
        let filled: f64 = registers.iter().filter(|&&rank| rank > 0).map(|&rank| 1.0 / (1u64 << rank) as f64).sum();
        (size * size / (2.0 * std::f64::consts::LN_2) / (size * sigma + filled)).round() as i64
    }
}

#[inline(always)]
fn record(registers: &mut [u8; REGISTERS], hash: u64) {
    let rank = (hash << INDEX_BITS | 1 << (INDEX_BITS - 1)).leading_zeros() as u8 + 1;
    let register = &mut registers[(hash >> (64 - INDEX_BITS)) as usize];
    *register = rank.max(*register);
}

/// Its state is the bytes of each sketch, whose length tells the two kinds apart.
struct Sketches {
    ty: Type,
    sketches: Vec<Sketch>,
    heap_bytes: usize,
}

impl Accumulator for Sketches {
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()> {
        self.sketches.resize(groups.count, Sketch::Few(Vec::new()));
        let (hashes, nulls) = (args[0].hashes(&self.ty)?, args[0].nulls());
        vectorised!(
            groups
                .for_each_valid(nulls.as_ref(), |id, row| self.sketches[id].insert(hashes[row], &mut self.heap_bytes))
        );
        Ok(())
    }

    fn merge(&mut self, groups: GroupIds, state: &[Column]) -> Result<()> {
        self.sketches.resize(groups.count, Sketch::Few(Vec::new()));
        let others = state[0].binaries();
        groups.for_each_valid(state[0].nulls().as_ref(), |id, row| {
            let (sketch, other) = (&mut self.sketches[id], others.value(row));
            if other.len() == REGISTERS {
                sketch
                    .registers(&mut self.heap_bytes)
                    .iter_mut()
                    .zip(other)
                    .for_each(|(own, &other)| *own = other.max(*own));
            } else {
                other
                    .as_chunks()
                    .0
                    .iter()
                    .for_each(|&hash| sketch.insert(u64::from_ne_bytes(hash), &mut self.heap_bytes));
            }
        });
        Ok(())
    }

    fn state(mut self: Box<Self>, count: usize) -> Result<Vec<Column>> {
        self.sketches.resize(count, Sketch::Few(Vec::new()));
        let bytes = self.sketches.iter().map(|sketch| match sketch {
            Sketch::Few(hashes) => bytemuck::cast_slice(hashes),
            Sketch::Many(registers) => &registers[..],
        });
        Ok(vec![Column::from_array(BinaryViewArray::from_iter_values(bytes))])
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Column> {
        self.sketches.resize(count, Sketch::Few(Vec::new()));
        Ok(Column::from_ints(self.sketches.iter().map(Sketch::estimate).collect::<Vec<_>>(), None))
    }

    fn bytes(&self) -> usize {
        self.sketches.capacity() * size_of::<Sketch>() + self.heap_bytes
    }
}
