//! Which groups have had a value, since the aggregate of none is NULL.

use arrow::buffer::NullBuffer;

use super::GroupIds;

/// Costs nothing but while a NULL or a filter leaves some group without a value.
#[derive(Default)]
pub(super) struct Seen {
    /// The groups before this one have all had a value.
    complete: usize,
    /// Whether each later group has.
    rest: Vec<bool>,
    /// How many of those have.
    seen: usize,
}

impl Seen {
    pub fn record(&mut self, groups: GroupIds, nulls: Option<&NullBuffer>) {
        if nulls.is_none() && groups.covers_new_groups && self.rest.is_empty() {
            self.complete = groups.count;
        } else if groups.count > self.complete {
            self.rest.resize(groups.count - self.complete, false);
            groups.for_each_valid(nulls, |id, _| {
                if let Some(later) = id.checked_sub(self.complete).filter(|later| !self.rest[*later]) {
                    self.rest[later] = true;
                    self.seen += 1;
                }
            });
            if self.seen == self.rest.len() {
                *self = Self { complete: groups.count, ..Self::default() };
            }
        }
    }

    /// The validity of the results for `count` groups.
    pub fn into_nulls(mut self, count: usize) -> Option<NullBuffer> {
        self.rest.resize(count - self.complete, false);
        self.rest.contains(&false).then(|| std::iter::repeat_n(true, self.complete).chain(self.rest).collect())
    }
}
