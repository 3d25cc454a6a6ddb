//! Gives the joins of `FROM a, b, c` their keys.

use rddql_expr::{Expr, Result};

use super::{Context, Rule};
use crate::plan::{JoinKey, JoinKind, Plan};
use crate::scalar::{Columns, ExprExt};

/// The equalities of a filter over cross joins become join keys. The tables keep their order, except that one waits
/// until an equality ties it to those before it. This needs no statistics, and is all that joins get when the
/// optimizer is off.
pub(super) const CONNECT_JOINS: Rule = Rule::bottom_up("connect_joins", connect_joins).required();

fn connect_joins(node: &mut Plan, _: &Context) -> Result<()> {
    let Plan::Filter { input, predicate } = node else { return Ok(()) };
    let mut tables = Vec::new();
    gather(input.take(), &mut tables);
    let mut conditions = predicate.take().into_conjuncts();
    let (mut joined, mut columns) = tables.remove(0);
    while !tables.is_empty() {
        let is_key = |condition: &Expr, table: &Columns| {
            condition.moves_freely() && JoinKey::between(condition, &columns, table).is_some()
        };
        let tied = tables.iter().position(|(_, table)| conditions.iter().any(|condition| is_key(condition, table)));
        let (table, table_columns) = tables.remove(tied.unwrap_or(0));
        let keys = conditions.extract_if(.., |condition| is_key(condition, &table_columns)).collect();
        columns.extend(&table.fields());
        joined = joined.join(JoinKind::Inner, table, keys);
    }
    *node = joined.filter(conditions);
    Ok(())
}

fn gather(plan: Plan, tables: &mut Vec<(Plan, Columns)>) {
    match plan {
        Plan::Join(join) if join.kind == JoinKind::Inner && join.exprs().next().is_none() => {
            gather(*join.left, tables);
            gather(*join.right, tables);
        }
        table => {
            let columns = table.columns();
            tables.push((table, columns));
        }
    }
}
