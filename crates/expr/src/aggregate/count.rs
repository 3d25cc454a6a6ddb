//! `count`.

use super::{Accumulator, Aggregate, FEW_GROUPS, GroupIds};
use crate::function::Signature::Derived;
use crate::{Column, Expr, Result, Type, simd, vectorised};

pub(super) static FUNCTIONS: &[Aggregate] = &[Aggregate {
    counts: true,
    ..Aggregate::new(
        "count",
        Derived(|args| (args.len() <= 1).then(|| (args.iter().map(Expr::ty).collect(), Type::Int64))),
        |_| Box::new(Count::default()),
    )
    .merged_by("sum")
    .sliding(super::Slide::DistinctCount)
    .aliases(&["count_star"])
    .doc("[x]", "The number of rows, or of values that are not NULL.")
}];

#[derive(Default)]
pub(super) struct Count(Vec<i64>);

impl Accumulator for Count {
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()> {
        self.0.resize(groups.count, 0);
        let counts = self.0.as_mut_slice();
        let nulls = super::valid_rows(args);
        if groups.count == 1 {
            counts[0] += (groups.ids.len() - nulls.map_or(0, |nulls| nulls.null_count())) as i64;
            return Ok(());
        }
        let valid_ids = nulls.map(|nulls| simd::gather(groups.ids, &simd::positions(nulls.inner())));
        let ids = valid_ids.as_deref().unwrap_or(groups.ids);
        if groups.count > FEW_GROUPS {
            ids.iter().for_each(|&id| counts[id as usize] += 1);
            return Ok(());
        }
        for (group, count) in (0..).zip(counts) {
            *count += i64::from(vectorised! {
                let mut rows = 0u32;
                for &id in ids {
                    rows += u32::from(id == group);
                }
                rows
            });
        }
        Ok(())
    }

    fn merge(&mut self, groups: GroupIds, state: &[Column]) -> Result<()> {
        self.0.resize(groups.count, 0);
        groups.ids.iter().zip(&state[0].i64s()).for_each(|(&id, count)| self.0[id as usize] += count);
        Ok(())
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Column> {
        self.0.resize(count, 0);
        Ok(Column::from_ints(self.0, None))
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * 8
    }
}
