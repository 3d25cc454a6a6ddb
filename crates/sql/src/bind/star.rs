//! `*` and `table.*`, with `EXCLUDE`, `REPLACE` and `RENAME`.

use itertools::Itertools;
use rddql_expr::{Error, Result};
use sqlparser::ast::{self, Ident};

use super::scope::ScopeColumn;
use super::select::Item;
use super::{Binder, refuse, same_name, simple_name, unknown};
use crate::parse::convert_span;

impl Binder<'_> {
    pub(super) fn star(
        &mut self,
        table: Option<&ast::ObjectName>,
        options: &ast::WildcardAdditionalOptions,
    ) -> Result<Vec<Item>> {
        let ast::WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        refuse([(opt_ilike.is_some(), "* ILIKE"), (opt_except.is_some(), "* EXCEPT"), (opt_alias.is_some(), "* AS")])?;
        let (table, span) = (table.map(simple_name).transpose()?, convert_span(wildcard_token.0.span));
        let scope = &self.frame().scope;
        let mut columns = scope.star(table).cloned().collect_vec();
        match table {
            Some(table) if columns.is_empty() => return Err(unknown("table", table, scope.tables())),
            None if columns.is_empty() => return Err(Error::invalid("* needs a FROM clause").at(span)),
            _ => {}
        }

        let excluded = match opt_exclude {
            Some(ast::ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ast::ExcludeSelectItem::Multiple(names)) => names,
            None => &[],
        };
        for name in excluded {
            let (table, name) = match name.0.as_slice() {
                [table, column] if let Some(column) = column.as_ident() => (table.as_ident(), column),
                _ => (None, simple_name(name)?),
            };
            for at in positions(&columns, table, name)?.into_iter().rev() {
                columns.remove(at);
            }
        }

        let item = |column: &ScopeColumn| Item { name: column.name.to_string(), expr: column.field.clone().into() };
        let mut items = columns.iter().map(item).collect_vec();
        self.frame().mentions.extend(columns.iter().map(|column| (column.field.clone(), span)));
        for replacement in opt_replace.iter().flat_map(|replace| &replace.items) {
            let ast::ReplaceSelectElement { expr, column_name, as_keyword: _ } = &**replacement;
            for at in positions(&columns, None, column_name)? {
                items[at].expr = self.expr(expr)?;
            }
        }

        let renamed = match opt_rename {
            Some(ast::RenameSelectItem::Single(rename)) => std::slice::from_ref(rename),
            Some(ast::RenameSelectItem::Multiple(renames)) => renames,
            None => &[],
        };
        for ast::IdentWithAlias { ident, alias } in renamed {
            positions(&columns, None, ident)?.into_iter().for_each(|at| items[at].name = alias.value.clone());
        }
        Ok(items)
    }
}

/// Where the columns with this name are. There must be one at least.
fn positions(columns: &[ScopeColumn], table: Option<&Ident>, name: &Ident) -> Result<Vec<usize>> {
    let is_named = |it: &ScopeColumn| same_name(&it.name, &name.value) && (table.is_none() || it.is_in(table));
    let found = columns.iter().positions(is_named).collect_vec();
    if found.is_empty() { Err(unknown("column", name, columns.iter().map(|column| &column.name))) } else { Ok(found) }
}
