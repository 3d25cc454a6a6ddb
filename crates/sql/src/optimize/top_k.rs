//! Sorts no more rows than a limit lets through.

use rddql_expr::Result;

use super::estimate::Estimator;
use super::{Context, Rule};
use crate::plan::Plan;

/// `Limit(Sort(x))` becomes `TopK(x)`. That keeps `offset + count` rows, so it needs a known count.
pub(super) const TOP_K: Rule = Rule::bottom_up("top_k", fuse_limit_with_sort);

/// One thread merges the top rows. So beyond this many, and this share of all the rows, a parallel sort is faster.
const MANY_ROWS: usize = 1 << 16;
const LARGE_SHARE: f64 = 1.0 / 32.0;

fn fuse_limit_with_sort(node: &mut Plan, context: &Context) -> Result<()> {
    let Plan::Limit { input, offset, count: Some(count) } = node else { return Ok(()) };
    let mut below = &mut **input;
    while let Plan::Project { input, .. } = below {
        below = input;
    }
    if let Plan::Sort { input: unsorted, keys } = below {
        let count = offset.saturating_add(*count);
        if count > MANY_ROWS && count as f64 > LARGE_SHARE * Estimator::new(context).estimate(unsorted)?.rows {
            return Ok(());
        }
        *below = Plan::TopK { input: Box::new(unsorted.take()), keys: std::mem::take(keys), count };
        if *offset == 0 {
            *node = input.take();
        }
    }
    Ok(())
}
