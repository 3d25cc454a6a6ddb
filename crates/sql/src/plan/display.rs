//! Plans as `EXPLAIN` prints them: a node a line, with its inputs indented below it.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use rddql_expr::{Expr, Field};

use super::{Join, JoinKey, JoinKind, Plan, Scan, Side};

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (mut pending, mut shared) = (vec![(self, 0)], Vec::new());
        while let Some((node, indent)) = pending.pop() {
            write!(f, "{:indent$}", "")?;
            let mut inputs = node.inputs();
            match node {
                Self::Scan(scan) => scan.fmt(f)?,
                Self::Values { fields, rows } => match rows.len() {
                    1 => write!(f, "Values [{}], 1 row", fields.iter().format(", "))?,
                    rows => write!(f, "Values [{}], {rows} rows", fields.iter().format(", "))?,
                },
                Self::Filter { predicate, .. } => write!(f, "Filter {predicate}")?,
                Self::Project { columns, .. } => write!(f, "Project [{}]", named(columns))?,
                Self::Aggregate { keys, aggregates, .. } => match (named(aggregates), named(keys)) {
                    (aggregates, keys) if keys.is_empty() => write!(f, "Aggregate [{aggregates}]")?,
                    (aggregates, keys) => write!(f, "Aggregate [{aggregates}] by {keys}")?,
                },
                Self::Join(join) => join.fmt(f)?,
                Self::Sort { keys, .. } => write!(f, "Sort {}", keys.iter().format(", "))?,
                Self::Limit { offset, count, .. } => {
                    write!(f, "Limit {}", count.map_or("all".to_string(), |count| count.to_string()))?;
                    if *offset > 0 {
                        write!(f, " after {offset}")?;
                    }
                }
                Self::TopK { keys, count, .. } => write!(f, "TopK {count} by {}", keys.iter().format(", "))?,
                Self::Union { fields, .. } => write!(f, "Union [{}]", fields.iter().format(", "))?,
                Self::Window { partition, order, calls, .. } => {
                    write!(f, "Window [{}]", named(calls))?;
                    if !partition.is_empty() {
                        write!(f, " by {}", partition.iter().format(", "))?;
                    }
                    if !order.is_empty() {
                        write!(f, " ordered by {}", order.iter().format(", "))?;
                    }
                }
                Self::Expand { fields, projections, .. } => {
                    write!(f, "Expand [{}], {} rows for each", fields.iter().format(", "), projections.len())?;
                }
                Self::Unnest { lists, .. } => write!(f, "Unnest [{}]", named(lists))?,
                Self::Series { field, rows } => write!(f, "Series [{field}], {rows} rows")?,
                Self::Recursive { distinct, fields, .. } => {
                    write!(
                        f,
                        "Recursive{} [{}]",
                        if *distinct { " distinct" } else { "" },
                        fields.iter().format(", ")
                    )?;
                }
                Self::WorkingTable { fields, .. } => write!(f, "WorkingTable [{}]", fields.iter().format(", "))?,
                Self::Shared { id, input, columns } => {
                    // The first reader shows the subplan.
                    let earlier = shared.iter().take_while(|seen| *seen != id).count();
                    if earlier == shared.len() {
                        shared.push(*id);
                        inputs.push(input);
                    }
                    write!(f, "Shared #{} [{}]", earlier + 1, named(columns))?;
                }
            }
            writeln!(f)?;
            pending.extend(inputs.into_iter().rev().map(|input| (input, indent + 2)));
        }
        Ok(())
    }
}

/// A list of definitions, each with its name unless that says the same.
fn named(columns: &[(Field, impl Display)]) -> String {
    let definitions = columns.iter().map(|(field, definition)| (field, definition.to_string()));
    definitions.map(|(field, text)| if *field.name == text { text } else { format!("{text} AS {field}") }).join(", ")
}

impl Display for Scan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let columns = self.columns.iter().map(|(field, _)| field).format(", ");
        write!(f, "Scan {} [{columns}]", rddql_expr::without_secrets(&self.table))?;
        if self.filters.is_empty() { Ok(()) } else { write!(f, " where {}", Expr::and(self.filters.clone())) }
    }
}

/// The join's own line, without its inputs.
impl Display for Join {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.kind {
            JoinKind::Inner if self.exprs().next().is_none() => f.write_str("Cross join")?,
            JoinKind::Mark(mark) => write!(f, "Mark join as {mark}")?,
            JoinKind::AsOf { keeps_unmatched: true } => f.write_str("AsOf left join")?,
            JoinKind::AsOf { keeps_unmatched: false } => f.write_str("AsOf join")?,
            kind => write!(f, "{kind:?} join")?,
        }
        if !self.keys.is_empty() {
            write!(f, " on {}", self.keys.iter().map(JoinKey::condition).format(", "))?;
        }
        if let Some(residual) = &self.residual {
            write!(f, " where {residual}")?;
        }
        write!(f, " (groups {})", if self.grouped == Side::Left { "left" } else { "right" })
    }
}
