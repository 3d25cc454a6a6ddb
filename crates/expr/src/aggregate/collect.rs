//! Aggregates that must see all of a group's values at once, and the wrapper that gives any aggregate an `ORDER BY`.

use arrow::array::UInt32Array;

use super::{Accumulator, Aggregate, AggregateCall, GroupIds, without_nulls};
use crate::column::{Keys, TextWriter, check_text_size};
use crate::function::Signature::Derived;
use crate::{Batch, Column, Expr, Lists, Result, Type, Value, simd};

pub(super) static FUNCTIONS: &[Aggregate] = &[
    Aggregate::new("list", Derived(list_types), |call| Holistic::create(call, list))
        .holistic()
        .order_sensitive()
        .keeping_nulls()
        .aliases(&["array_agg"])
        .doc("x", "The values as a list, NULLs included."),
    Aggregate::new("string_agg", Derived(string_types), |call| Holistic::create(call, string_agg))
        .holistic()
        .order_sensitive()
        .constants_from(1)
        .aliases(&["group_concat", "listagg"])
        .doc("x[, separator]", "The values as text, joined by the separator or a comma."),
    Aggregate::new("json_group_array", Derived(|args| Some((list_types(args)?.0, Type::Text))), |call| {
        Holistic::create(call, json_array)
    })
    .holistic()
    .order_sensitive()
    .keeping_nulls()
    .doc("x", "The values as a JSON array, NULLs included."),
];

fn list_types(args: &[Expr]) -> Option<(Vec<Type>, Type)> {
    args.first().map(|arg| (vec![arg.ty()], Type::list(arg.ty())))
}

fn string_types(args: &[Expr]) -> Option<(Vec<Type>, Type)> {
    matches!(args.len(), 1 | 2).then(|| (vec![Type::Text; args.len()], Type::Text))
}

/// Rows of all groups, in the order of their arrival.
pub(super) struct Collected {
    types: Vec<Type>,
    pub ids: Vec<u32>,
    chunks: Vec<Batch>,
    chunk_bytes: usize,
}

impl Collected {
    pub fn new(call: &AggregateCall) -> Self {
        Self { types: call.inputs().map(Expr::ty).collect(), ids: Vec::new(), chunks: Vec::new(), chunk_bytes: 0 }
    }

    pub fn push(&mut self, ids: &[u32], columns: &[Column]) {
        if !ids.is_empty() {
            let chunk = Batch::new(columns.to_vec(), ids.len()).compact();
            self.chunk_bytes += chunk.bytes();
            self.ids.extend(ids);
            self.chunks.push(chunk);
        }
    }

    /// Each column, and then `extra` if given, as one list for each of `count` groups.
    pub fn into_lists(self, extra: Option<Column>, count: usize) -> Result<Vec<Lists>> {
        let mut columns = match self.chunks.is_empty() {
            true => self.types.iter().map(|ty| Column::from_values(&[], ty)).collect::<Result<_>>()?,
            false => Batch::concat(&self.chunks)?.into_columns(),
        };
        drop(self.chunks);
        columns.extend(extra);
        let mut lengths = vec![0; count];
        match count {
            1 => lengths[0] = self.ids.len(),
            _ => self.ids.iter().for_each(|&id| lengths[id as usize] += 1),
        }
        let shape = Lists::new(lengths, columns[0].clone(), None)?;
        if !self.ids.is_sorted() {
            let (mut next, mut order) = (shape.offsets.to_vec(), vec![0; self.ids.len()]);
            for (row, &id) in (0..).zip(&self.ids) {
                order[next[id as usize] as usize] = row;
                next[id as usize] += 1;
            }
            columns = Batch::new(columns, order.len()).take(&order.into()).into_columns();
        }
        Ok(columns.into_iter().map(|column| shape.with_elements(column)).collect())
    }

    /// [`Collected::into_lists`] as a state. `extra` holds `BIGINT`s.
    pub fn into_state(self, extra: Option<Column>, count: usize) -> Result<Vec<Column>> {
        let types = self.types.clone().into_iter().chain([Type::Int64]);
        self.into_lists(extra, count)?
            .into_iter()
            .zip(types)
            .map(|(lists, ty)| lists.into_column(&Type::list(ty)))
            .collect()
    }

    /// The groups and the columns of the rows in such a state.
    pub fn rows_of(groups: GroupIds, state: &[Column]) -> Result<(Vec<u32>, Vec<Column>)> {
        let lists = state.iter().map(Column::lists).collect::<Result<Vec<_>>>()?;
        Ok((simd::gather(groups.ids, &lists[0].parents()), lists.into_iter().map(|lists| lists.elements).collect()))
    }

    pub fn bytes(&self) -> usize {
        4 * self.ids.capacity() + self.chunk_bytes
    }
}

/// Gives each group's result from the lists of its inputs.
pub(super) type Finish = fn(&AggregateCall, Vec<Lists>) -> Result<Column>;

pub(super) struct Holistic {
    call: AggregateCall,
    rows: Collected,
    finish: Finish,
}

impl Holistic {
    pub fn create(call: &AggregateCall, finish: Finish) -> Box<dyn Accumulator> {
        Box::new(Self { call: call.clone(), rows: Collected::new(call), finish })
    }
}

impl Accumulator for Holistic {
    fn update(&mut self, groups: GroupIds, inputs: &[Column]) -> Result<()> {
        let (ids, inputs) = without_nulls(&self.call, groups.ids, inputs);
        self.rows.push(&ids, &inputs);
        Ok(())
    }

    fn merge(&mut self, groups: GroupIds, state: &[Column]) -> Result<()> {
        Collected::rows_of(groups, state).map(|(ids, inputs)| self.rows.push(&ids, &inputs))
    }

    fn state(self: Box<Self>, count: usize) -> Result<Vec<Column>> {
        self.rows.into_state(None, count)
    }

    fn finish(self: Box<Self>, count: usize) -> Result<Column> {
        (self.finish)(&self.call, self.rows.into_lists(None, count)?)
    }

    fn bytes(&self) -> usize {
        self.rows.bytes()
    }
}

/// Sorts each group's rows, and gives them to the same call without its `ORDER BY`.
pub(super) fn in_order(call: &AggregateCall, inputs: Vec<Lists>) -> Result<Column> {
    let (args, keys) = inputs.split_at(call.args.len());
    let columns: Vec<Column> = keys.iter().map(|lists| lists.elements.clone()).collect();
    let order = match (&columns[..], &call.order[0]) {
        ([only], key) if only.nulls().is_none() => sorted(&keys[0], &Keys::new(only, &key.expr.ty())?, key.descending),
        _ => sorted(&keys[0], &Keys::of_rows(&columns, &call.order)?, false),
    };
    let order = UInt32Array::from(order);
    let args: Vec<Lists> = args.iter().map(|lists| lists.with_elements(lists.elements.take(&order))).collect();
    AggregateCall { order: Vec::new(), ..call.clone() }.of_lists(&args)
}

/// The positions of all elements, with those of each list in the order of their keys.
pub(super) fn sorted(lists: &Lists, keys: &Keys, descending: bool) -> Vec<u32> {
    let mut order: Vec<u32> = (0..lists.elements.len() as u32).collect();
    lists.ranges().for_each(|range| keys.sort(&mut order[range], descending));
    order
}

fn list(call: &AggregateCall, mut inputs: Vec<Lists>) -> Result<Column> {
    inputs.remove(0).null_if_empty().into_column(&call.ty)
}

fn json_array(call: &AggregateCall, mut inputs: Vec<Lists>) -> Result<Column> {
    let ty = Type::list(call.args[0].ty());
    crate::function::as_json(&inputs.remove(0).null_if_empty().into_column(&ty)?, &ty, crate::function::Timestamps::Sql)
}

fn string_agg(call: &AggregateCall, mut inputs: Vec<Lists>) -> Result<Column> {
    let lists = inputs.remove(0).null_if_empty();
    let Some(separator) = call.parameter(0).map_or(Some(","), Value::as_text) else {
        return Column::constant(&Value::Null, &call.ty, lists.ranges().len());
    };
    let (texts, mut joined) = (lists.elements.texts(), TextWriter::new(lists.ranges().len()));
    for range in lists.ranges() {
        check_text_size(separator.len().saturating_mul(range.len()))?;
        joined.push(|out| {
            for element in range.clone() {
                out.push_str(if element > range.start { separator } else { "" });
                out.push_str(texts.value(element));
            }
            Ok(())
        })?;
    }
    Ok(joined.finish(lists.nulls))
}
