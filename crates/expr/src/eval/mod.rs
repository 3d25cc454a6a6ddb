//! Evaluates expressions a batch at a time.
//!
//! An evaluator belongs to one task, and remembers what it computed for the dictionaries that it has seen.

mod compare;
mod compile;
mod in_list;
mod logic;
mod node;
mod per_entry;

use arrow::buffer::BooleanBuffer;
pub(crate) use compare::compare;
use compile::Compiler;
use node::{Node, Rows};

use crate::{Batch, Expr, Field, Result, Value};

/// Computes several expressions over batches, and what they have in common only once.
pub struct Evaluator {
    /// Each becomes one more input column for those after it and for `outputs`.
    common: Vec<Node>,
    outputs: Vec<Node>,
}

impl Evaluator {
    /// An evaluator for batches whose columns are `input`.
    pub fn new<'a>(exprs: impl IntoIterator<Item = &'a Expr>, input: &[Field]) -> Result<Self> {
        let exprs: Vec<&Expr> = exprs.into_iter().collect();
        let mut compiler = Compiler::new(input);
        let common = compiler.hoist_repeated(&exprs)?;
        Ok(Self { common, outputs: exprs.iter().map(|expr| compiler.compile(expr)).collect::<Result<_>>()? })
    }

    /// One column for each expression.
    pub fn evaluate(&mut self, batch: &Batch) -> Result<Batch> {
        let mut columns = std::borrow::Cow::Borrowed(batch.columns());
        for node in &mut self.common {
            let column = node.evaluate(Rows::all(&columns, batch.len()))?;
            columns.to_mut().push(column);
        }
        let outputs = self.outputs.iter_mut().map(|node| node.evaluate(Rows::all(&columns, batch.len())));
        Ok(Batch::new(outputs.collect::<Result<_>>()?, batch.len()))
    }
}

/// Finds the rows for which a condition is true.
pub struct Predicate(Node);

impl Predicate {
    /// A predicate for batches whose columns are `input`.
    pub fn new(condition: &Expr, input: &[Field]) -> Result<Self> {
        Compiler::new(input).compile(condition).map(Self)
    }

    /// One bit for each row: whether the condition is true, and neither false nor NULL.
    pub fn test(&mut self, batch: &Batch) -> Result<BooleanBuffer> {
        self.0.test(Rows::all(batch.columns(), batch.len()))
    }
}

impl Expr {
    /// The value of an expression that reads no column.
    pub fn constant_value(&self) -> Result<Value> {
        match self {
            Self::Literal(value, _) => Ok(value.clone()),
            _ => Compiler::new(&[]).compile(self)?.evaluate(Rows::all(&[], 1))?.value(0),
        }
    }
}
