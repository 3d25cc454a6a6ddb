//! Membership in a list of constants.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::{BooleanBuffer, NullBuffer};
use hashbrown::HashSet;

use super::compare::rows_ordered;
use crate::{Column, Result, Type, Value, simd};

/// Up to this many values, comparing with each is faster than hashing.
const SHORT_LIST: usize = 8;

pub(super) struct InList {
    members: Members,
    has_null: bool,
}

enum Members {
    Each(Vec<ArrayRef>),
    Ranks(HashSet<i128>),
    Texts(HashSet<Arc<str>>),
}

impl InList {
    pub fn new(values: &[Value], ty: &Type) -> Result<Self> {
        let present: Vec<Value> = values.iter().filter(|value| !value.is_null()).cloned().collect();
        let column = Column::from_values(&present, ty)?;
        let members = match column.ranks() {
            Some(ranks) if present.len() > SHORT_LIST => Members::Ranks(ranks.to_i128().iter().copied().collect()),
            None if present.len() > SHORT_LIST && *ty == Type::Text => {
                Members::Texts(present.iter().filter_map(Value::as_text).map(Arc::from).collect())
            }
            _ => Members::Each((0..present.len()).map(|index| column.slice(index, 1).flat()).collect()),
        };
        Ok(Self { members, has_null: present.len() < values.len() })
    }

    pub fn contains(&self, column: &Column) -> Result<Column> {
        let (column, len) = (Column::Flat(column.flat()), column.len());
        let found = match &self.members {
            Members::Each(values) => values.iter().try_fold(BooleanBuffer::new_unset(len), |found, value| {
                let member = Column::Constant { value: value.clone(), len };
                rows_ordered(Ordering::Equal, &column, &member).map(|equal| &found | &equal)
            })?,
            Members::Ranks(set) => {
                simd::mask(&column.ranks().expect("the list's type has ranks").to_i128(), |rank| set.contains(&rank))
            }
            Members::Texts(set) => {
                let texts = column.texts();
                BooleanBuffer::collect_bool(len, |row| set.contains(texts.value(row)))
            }
        };
        // Against a list with a NULL, whatever is not found is unknown.
        let known = self.has_null.then(|| NullBuffer::new(found.clone()));
        Ok(Column::from_bools(found, NullBuffer::union(column.nulls().as_ref(), known.as_ref())))
    }
}
