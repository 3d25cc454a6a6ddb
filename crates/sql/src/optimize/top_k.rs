//! Sorts no more rows than a limit lets through.

use rddql_expr::Result;

use super::{Context, Rule};
use crate::plan::Plan;

/// `Limit(Sort(x))` becomes `TopK(x)`. That keeps `offset + count` rows, so it needs a known count.
pub(super) const TOP_K: Rule = Rule::bottom_up("top_k", fuse_limit_with_sort);

fn fuse_limit_with_sort(node: &mut Plan, _: &Context) -> Result<()> {
    let Plan::Limit { input, offset, count: Some(count) } = node else { return Ok(()) };
    let mut below = &mut **input;
    while let Plan::Project { input, .. } = below {
        below = input;
    }
    if let Plan::Sort { input: unsorted, keys } = below {
        let (keys, count) = (std::mem::take(keys), offset.saturating_add(*count));
        *below = Plan::TopK { input: Box::new(unsorted.take()), keys, count };
        if *offset == 0 {
            *node = input.take();
        }
    }
    Ok(())
}
