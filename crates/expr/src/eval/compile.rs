//! Turns expressions into [`Node`]s: columns into positions, literals into arrays, patterns into matchers.

use hashbrown::HashMap;

use super::in_list::InList;
use super::logic::Guarded;
use super::node::Node;
use super::per_entry::PerEntry;
use crate::{Column, ColumnId, Error, Expr, Field, Result};

pub(super) struct Compiler<'a> {
    positions: HashMap<ColumnId, usize>,
    width: usize,
    hoisted: HashMap<&'a Expr, usize>,
    /// Set inside a [`PerEntry`], whose operands need none of their own.
    is_per_entry: bool,
}

impl<'a> Compiler<'a> {
    pub fn new(input: &[Field]) -> Self {
        let positions = input.iter().enumerate().map(|(position, field)| (field.id, position)).collect();
        Self { positions, width: input.len(), hoisted: HashMap::new(), is_per_entry: false }
    }

    /// Compiles the subexpressions that every row reaches more than once. Later uses read them as input columns.
    pub fn hoist_repeated(&mut self, exprs: &[&'a Expr]) -> Result<Vec<Node>> {
        let (mut uses, mut inner_first) = (HashMap::new(), Vec::new());
        for expr in exprs.iter().filter(|expr| !expr.is_volatile()) {
            count_unguarded(expr, &mut uses, &mut inner_first);
        }
        let mut nodes = Vec::new();
        for expr in inner_first.into_iter().filter(|expr| uses[expr] > 1) {
            nodes.push(self.compile(expr)?);
            self.hoisted.insert(expr, self.width);
            self.width += 1;
        }
        Ok(nodes)
    }

    pub fn compile(&self, expr: &Expr) -> Result<Node> {
        if let Some(&position) = self.hoisted.get(expr) {
            return Ok(Node::Input(position));
        }
        if !self.is_per_entry
            && expr.as_column().is_none()
            && let [field] = expr.columns()[..]
            && !expr.is_volatile()
        {
            let alone = Compiler { is_per_entry: true, ..Compiler::new(std::slice::from_ref(field)) };
            return Ok(Node::PerEntry(Box::new(PerEntry::new(self.position(field)?, alone.compile(expr)?))));
        }
        let boxed = |expr| self.compile(expr).map(Box::new);
        let all = |exprs: &[Expr]| exprs.iter().map(|expr| self.compile(expr)).collect::<Result<Vec<_>>>();
        let guarded = |exprs: &[Expr]| {
            let guard = |expr: &Expr| Ok(Guarded { node: self.compile(expr)?, can_fail: expr.can_fail() });
            exprs.iter().map(guard).collect::<Result<Vec<_>>>()
        };
        Ok(match expr {
            Expr::Column(field) => Node::Input(self.position(field)?),
            Expr::Literal(value, ty) => Node::Constant(Column::constant(value, ty, 1)?.flat()),
            Expr::Cast { input, to, or_null } => {
                Node::Cast { input: boxed(input)?, from: input.ty(), to: to.clone(), or_null: *or_null }
            }
            Expr::Compare(op, left, right) => Node::Compare(*op, boxed(left)?, boxed(right)?),
            Expr::And(operands) => Node::Connective { decisive: false, operands: guarded(operands)? },
            Expr::Or(operands) => Node::Connective { decisive: true, operands: guarded(operands)? },
            Expr::Not(input) => Node::Not(boxed(input)?),
            Expr::IsNull(input) => Node::IsNull(boxed(input)?),
            Expr::InList(input, values) => Node::InList(boxed(input)?, InList::new(values, &input.ty())?),
            Expr::Case(branches, otherwise) => {
                let branches = branches.iter().map(|(when, then)| Ok((self.compile(when)?, self.compile(then)?)));
                Node::Case(branches.collect::<Result<_>>()?, boxed(otherwise)?)
            }
            Expr::Coalesce(operands) => Node::Coalesce(all(operands)?),
            Expr::Call(call) => Node::Call { args: all(&call.args)?, kernel: call.kernel()?, call: call.clone() },
        })
    }

    fn position(&self, field: &Field) -> Result<usize> {
        let missing = || Error::internal(format_args!("column {field} is not among the inputs"));
        self.positions.get(&field.id).copied().ok_or_else(missing)
    }
}

fn count_unguarded<'a>(expr: &'a Expr, uses: &mut HashMap<&'a Expr, usize>, inner_first: &mut Vec<&'a Expr>) {
    let unguarded = match expr {
        Expr::Column(_) | Expr::Literal(..) => return,
        Expr::And(_) | Expr::Or(_) | Expr::Case(..) | Expr::Coalesce(_) => 1,
        _ => usize::MAX,
    };
    let count = uses.entry(expr).or_default();
    *count += 1;
    if *count == 1 {
        expr.children().into_iter().take(unguarded).for_each(|child| count_unguarded(child, uses, inner_first));
        inner_first.push(expr);
    }
}
