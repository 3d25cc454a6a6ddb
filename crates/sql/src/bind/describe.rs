//! Tables about tables: `DESCRIBE`, `SUMMARIZE` and `information_schema`.

use itertools::Itertools;
use rddql_expr::{AggregateCall, Error, Expr, Field, Result, Type, Value};
use sqlparser::ast::Ident;

use super::{Binder, CATALOG, Query, SCHEMA, literal, unknown};
use crate::catalog::ColumnDefinition;
use crate::plan::Plan;

impl Binder<'_> {
    pub(super) fn describe(&self, query: &Query) -> Result<Query> {
        let row = |column: ColumnDefinition| {
            let [name, ty, nullable, default] = texts(&column);
            vec![name, ty, nullable, Expr::null(Type::Text), default, Expr::null(Type::Text)]
        };
        let rows = self.definitions(query)?.into_iter().map(row).collect();
        Ok(self.listing(["column_name", "column_type", "null", "key", "default", "extra"], &[], rows))
    }

    /// One pass computes every figure, and each column's figures then become a row.
    pub(super) fn summarize(&self, query: Query) -> Result<Query> {
        let mut aggregates = Vec::new();
        let mut compute = |name, args: Vec<Expr>| -> Result<Expr> {
            let call = AggregateCall::new(name, args)?;
            let field = self.ids.field(call.to_string(), call.ty.clone());
            aggregates.push((field.clone(), call));
            Ok(field.into())
        };
        let (rows, mut projections) = (compute("count", Vec::new())?, Vec::new());
        for (name, field) in query.names.iter().zip(query.plan.fields()) {
            let (ty, column) = (field.ty.clone(), Expr::from(field));
            let missing = Expr::call("-", vec![rows.clone(), compute("count", vec![column.clone()])?])?;
            let all = Expr::call("greatest", vec![rows.clone(), Expr::bigint(1)])?;
            let percentage = Expr::call("*", vec![Expr::call("/", vec![missing, all])?, Expr::bigint(100)])?;
            let distinct = compute("approx_count_distinct", vec![column.clone()])?;
            let mut figure = |applies: bool, function, fraction: Option<&str>| {
                if !applies {
                    return Ok(Expr::null(Type::Text));
                }
                let args = [Ok(column.clone())].into_iter().chain(fraction.map(literal::number)).try_collect()?;
                compute(function, args)?.cast(&Type::Text)
            };
            let has_quartiles = ty.is_numeric() || ty.is_timestamp() || ty == Type::Date;
            projections.push(vec![
                Expr::text(name),
                Expr::text(&ty.to_string()),
                figure(true, "min", None)?,
                figure(true, "max", None)?,
                distinct.cast(&Type::Int64)?,
                figure(ty.is_numeric(), "avg", None)?,
                figure(ty.is_numeric(), "stddev_samp", None)?,
                figure(has_quartiles, "approx_quantile", Some("0.25"))?,
                figure(has_quartiles, "approx_quantile", Some("0.5"))?,
                figure(has_quartiles, "approx_quantile", Some("0.75"))?,
                rows.clone(),
                percentage.cast(&Type::Decimal(9, 2))?,
            ]);
        }
        let names = "column_name column_type min max approx_unique avg std q25 q50 q75 count null_percentage";
        let names = names.split(' ').map(String::from).collect_vec();
        let fields =
            names.iter().zip(&projections[0]).map(|(name, it)| self.ids.field(name.as_str(), it.ty())).collect();
        let input = Box::new(query.plan.aggregate(Vec::new(), aggregates));
        Ok(Query { plan: Plan::Expand { input, fields, projections }, names })
    }

    pub(super) fn information_schema(&mut self, table: &Ident) -> Result<Query> {
        let place = |table: &str| [CATALOG, SCHEMA, table].map(Expr::text).to_vec();
        let tables = self.catalog.table_names();
        match table.value.to_lowercase().as_str() {
            "tables" => {
                let kind = |name| if self.catalog.view(name).is_some() { "VIEW" } else { "BASE TABLE" };
                let rows = tables.iter().map(|name| [place(name), vec![Expr::text(kind(name))]].concat()).collect();
                Ok(self.listing(["table_catalog", "table_schema", "table_name", "table_type"], &[], rows))
            }
            "columns" => {
                let mut rows = Vec::new();
                for table in &tables {
                    // A table that cannot be read has no columns to list, and must not hide those of the others.
                    let columns = self.stored(&Ident::new(table)).and_then(|query| self.definitions(&query));
                    for (column, position) in columns.unwrap_or_default().iter().zip(1..) {
                        let [name, ty, nullable, default] = texts(column);
                        let position = Expr::Literal(Value::Int(position), Type::Int32);
                        rows.push([place(table), vec![name, position, default, nullable, ty]].concat());
                    }
                }
                let names = [
                    "table_catalog",
                    "table_schema",
                    "table_name",
                    "column_name",
                    "ordinal_position",
                    "column_default",
                    "is_nullable",
                    "data_type",
                ];
                Ok(self.listing(names, &["ordinal_position"], rows))
            }
            _ => Err(unknown("table", table, ["tables", "columns"])),
        }
    }

    /// The columns of a query. Those that come straight from a table keep their constraints and defaults.
    fn definitions(&self, query: &Query) -> Result<Vec<ColumnDefinition>> {
        let mut source = &query.plan;
        while let Plan::Project { input, .. } = source {
            source = input;
        }
        let declared = |field: &Field| -> Result<_, Error> {
            let Plan::Scan(scan) = source else { return Ok(None) };
            let position = scan.columns.iter().find(|(own, _)| own == field).map(|(_, position)| *position);
            Ok(self.catalog.table(&scan.table)?.and_then(|table| Some(table.definitions()?[position?].clone())))
        };
        let column = |(name, field): (&String, Field)| {
            let plain = || ColumnDefinition::new(String::new(), super::types::storable(&field.ty));
            Ok(ColumnDefinition { name: name.clone(), ..declared(&field)?.unwrap_or_else(plain) })
        };
        query.names.iter().zip(query.plan.fields()).map(column).collect()
    }

    /// A table of constants. All columns but `integers` are text.
    fn listing<const N: usize>(&self, names: [&str; N], integers: &[&str], rows: Vec<Vec<Expr>>) -> Query {
        let field = |name| self.ids.field(name, if integers.contains(&name) { Type::Int32 } else { Type::Text });
        Query { plan: Plan::Values { fields: names.map(field).into(), rows }, names: names.map(String::from).into() }
    }
}

/// A column's name, its type, whether it may be NULL, and its default.
fn texts(column: &ColumnDefinition) -> [Expr; 4] {
    let default = column.default.as_ref().map_or(Expr::null(Type::Text), |default| Expr::text(&default.to_string()));
    let nullable = if column.is_required { "NO" } else { "YES" };
    [Expr::text(&column.name), Expr::text(&column.ty.to_string()), Expr::text(nullable), default]
}
