//! Which groups have had a value, since the aggregate of none is NULL.

use arrow::buffer::NullBuffer;

use super::GroupIds;

/// Costs nothing until a NULL or a filter first leaves a group without a value.
#[derive(Default)]
pub(super) struct Seen {
    /// The groups before this one have all had a value.
    complete: usize,
    /// Whether each later group has.
    rest: Vec<bool>,
}

impl Seen {
    pub fn record(&mut self, groups: GroupIds, nulls: Option<&NullBuffer>) {
        if nulls.is_none() && groups.covers_new_groups && self.rest.is_empty() {
            self.complete = groups.count;
        } else if groups.count > self.complete {
            self.rest.resize(groups.count - self.complete, false);
            groups.for_each_valid(nulls, |id, _| {
                if let Some(seen) = id.checked_sub(self.complete) {
                    self.rest[seen] = true;
                }
            });
        }
    }

    /// The validity of the results for `count` groups.
    pub fn into_nulls(mut self, count: usize) -> Option<NullBuffer> {
        self.rest.resize(count - self.complete, false);
        self.rest.contains(&false).then(|| std::iter::repeat_n(true, self.complete).chain(self.rest).collect())
    }
}
