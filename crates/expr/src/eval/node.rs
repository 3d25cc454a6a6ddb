//! The compiled form of an expression.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::buffer::BooleanBuffer;

use super::compare::compare;
use super::in_list::InList;
use super::logic::{self, Guarded};
use super::per_entry::PerEntry;
use crate::function::{Args, Call, PreparedKernel};
use crate::{Column, Comparison, Result, Type, Value, simd};

pub(super) enum Node {
    Input(usize),
    Constant(ArrayRef),
    PerEntry(Box<PerEntry>),
    Cast {
        input: Box<Node>,
        from: Type,
        to: Type,
        or_null: bool,
    },
    Compare(Comparison, Box<Node>, Box<Node>),
    /// AND, which one false operand decides, or OR, which one true operand does.
    Connective {
        decisive: bool,
        operands: Vec<Guarded>,
    },
    Not(Box<Node>),
    IsNull(Box<Node>),
    InList(Box<Node>, InList),
    Case(Vec<(Node, Node)>, Box<Node>),
    Coalesce(Vec<Node>),
    Call {
        call: Call,
        args: Vec<Node>,
        kernel: PreparedKernel,
    },
}

/// The rows that reach a node: all of a batch, or those that a guard let through.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    columns: &'a [Column],
    selection: Option<&'a UInt32Array>,
    pub len: usize,
}

impl<'a> Rows<'a> {
    pub fn all(columns: &'a [Column], len: usize) -> Self {
        Self { columns, selection: None, len }
    }

    pub fn column(&self, position: usize) -> Column {
        self.selection.map_or_else(|| self.columns[position].clone(), |rows| self.columns[position].take(rows))
    }

    /// Calls `visit` with the rows at these ascending positions.
    pub fn narrowed<R>(&self, positions: &[u32], visit: impl FnOnce(Rows) -> R) -> R {
        if positions.len() == self.len {
            return visit(*self);
        }
        let selection =
            self.selection.map_or_else(|| positions.to_vec(), |rows| simd::gather(rows.values(), positions));
        visit(Rows { columns: self.columns, selection: Some(&selection.into()), len: positions.len() })
    }
}

impl Node {
    pub fn evaluate(&mut self, rows: Rows) -> Result<Column> {
        Ok(match self {
            Self::Input(position) => rows.column(*position),
            Self::Constant(value) => Column::Constant { value: value.clone(), len: rows.len },
            Self::PerEntry(per_entry) => per_entry.evaluate(rows)?,
            Self::Cast { input, from, to, or_null } => {
                let input = [input.evaluate(rows)?];
                once_if_constant(&input, rows.len, to, |input, _| input[0].cast(from, to, *or_null))?
            }
            Self::Compare(op, left, right) => compare(*op, &left.evaluate(rows)?, &right.evaluate(rows)?)?,
            Self::Connective { decisive, operands } => logic::connective(*decisive, operands, rows)?,
            Self::Not(input) => {
                let input = input.evaluate(rows)?;
                Column::from_bools(!&input.bools(), input.nulls())
            }
            Self::IsNull(input) => Column::from_bools(!&input.evaluate(rows)?.valid_rows(), None),
            Self::InList(input, list) => list.contains(&input.evaluate(rows)?)?,
            Self::Case(branches, otherwise) => logic::case(branches, otherwise, rows)?,
            Self::Coalesce(operands) => logic::coalesce(operands, rows)?,
            Self::Call { call, args, kernel } => {
                let args = args.iter_mut().map(|arg| arg.evaluate(rows)).collect::<Result<Vec<_>>>()?;
                let is_null = |arg: &Column| matches!(arg, Column::Constant { value, .. } if value.is_null(0));
                if rows.len == 0 || call.function.strict && args.iter().any(is_null) {
                    Column::constant(&Value::Null, &call.ty, rows.len)?
                } else if call.is_volatile() {
                    kernel(&Args { call, columns: &args, rows: rows.len })?
                } else {
                    once_if_constant(&args, rows.len, &call.ty, |columns, rows| kernel(&Args { call, columns, rows }))?
                }
            }
        })
    }

    /// The rows for which a condition is true. False and NULL need not be told apart, so guards remove more.
    pub fn test(&mut self, rows: Rows) -> Result<BooleanBuffer> {
        match self {
            Self::Connective { decisive, operands } => logic::test_connective(*decisive, operands, rows),
            Self::PerEntry(per_entry) => per_entry.test(rows),
            other => Ok(other.evaluate(rows)?.true_rows()),
        }
    }
}

/// Runs a kernel on one row if all rows are the same, and on none if there are none.
fn once_if_constant(
    args: &[Column],
    len: usize,
    ty: &Type,
    kernel: impl FnOnce(&[Column], usize) -> Result<Column>,
) -> Result<Column> {
    if len == 0 {
        Column::constant(&Value::Null, ty, 0)
    } else if args.iter().all(|arg| matches!(arg, Column::Constant { .. })) {
        let firsts: Vec<Column> = args.iter().map(|arg| arg.slice(0, 1)).collect();
        Ok(Column::Constant { value: kernel(&firsts, 1)?.flat(), len })
    } else {
        kernel(args, len)
    }
}
