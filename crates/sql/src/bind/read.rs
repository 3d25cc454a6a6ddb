//! `read_csv` and its like. The catalog opens the files, under a name that spells out the call.

use itertools::Itertools;
use rddql_expr::{Error, Expr, Result, Type, Value};
use sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr, Ident};

use super::scope::{Frame, Scope};
use super::{Binder, Query, types};
use crate::FileCall;
use crate::parse::parse_type;

/// Each function, with the format that it reads.
pub(super) const READERS: [(&str, &str); 10] = [
    ("read_parquet", "parquet"),
    ("parquet_scan", "parquet"),
    ("read_csv", "csv"),
    ("read_csv_auto", "csv"),
    ("read_json", "json"),
    ("read_json_auto", "json"),
    ("read_ndjson", "json"),
    ("read_ndjson_auto", "json"),
    ("read_arrow", "arrow"),
    ("read_ipc", "arrow"),
];

impl Binder<'_> {
    pub(super) fn read(&mut self, function: &str, format: &'static str, args: &[FunctionArg]) -> Result<Query> {
        let needs_path =
            || Error::invalid(format_args!("{function} takes a path or a list of paths, and then options"));
        let Some((FunctionArg::Unnamed(FunctionArgExpr::Expr(path)), options)) = args.split_first() else {
            return Err(needs_path());
        };
        let (path, ty) = self.setting(path)?;
        let paths = if matches!(ty, Type::List(_)) { path.parts() } else { std::slice::from_ref(&path) };
        let paths = paths.iter().map(|path| path.as_text().map(String::from)).collect::<Option<_>>();
        let mut call =
            FileCall { format, paths: paths.ok_or_else(needs_path)?, options: Vec::new(), types: Vec::new() };
        let mut spelt = vec![Expr::Literal(path, ty).to_string()];
        for option in options {
            let (name, value) = name_and_value(option).ok_or_else(|| {
                Error::invalid(format_args!("an option of {function} is written as name = value")).at(self.span(option))
            })?;
            let (name, (value, ty)) = (name.value.to_lowercase(), self.setting(value)?);
            spelt.push(format!("{name} = {}", Expr::Literal(value.clone(), ty.clone())));
            match name.as_str() {
                "types" | "dtypes" | "column_types" => call.types = declared(&value, &ty)?,
                "columns" if format == "csv" => {
                    call.types = declared(&value, &ty)?;
                    let names = call.types.iter().map(|(name, _)| name.as_str().into());
                    call.options.push(("names".into(), Value::Nested(names.collect())));
                }
                _ => call.options.push((name, value)),
            }
        }
        let name = format!("{function}({})", spelt.iter().join(", "));
        self.catalog.open_files(&name, &call)?;
        self.stored(&Ident::new(name))
    }

    fn setting(&mut self, expr: &ast::Expr) -> Result<(Value, Type)> {
        let (bound, _) = self.within(Frame::plain(Scope::default(), "FROM"), |binder| binder.expr(expr))?;
        Ok((self.constant(expr, &bound.ty(), "the arguments of a function that reads files")?, bound.ty()))
    }
}

fn name_and_value(option: &FunctionArg) -> Option<(&Ident, &ast::Expr)> {
    use FunctionArgExpr::Expr;
    match option {
        FunctionArg::Named { name, arg: Expr(value), .. }
        | FunctionArg::ExprNamed { name: ast::Expr::Identifier(name), arg: Expr(value), .. } => Some((name, value)),
        FunctionArg::Unnamed(Expr(ast::Expr::BinaryOp { left, op: BinaryOperator::Eq, right })) => {
            if let ast::Expr::Identifier(name) = &**left {
                Some((name, right))
            } else {
                None
            }
        }
        _ => None,
    }
}

/// The types that `{'id': 'VARCHAR'}` or `['VARCHAR']` names.
fn declared(value: &Value, ty: &Type) -> Result<Vec<(String, Type)>> {
    let wrong = || Error::invalid("the option types takes names of types, as in {'id': 'VARCHAR'} or ['VARCHAR']");
    let names = match ty {
        Type::Struct(fields) => fields.iter().map(|(name, _)| name.clone()).collect(),
        Type::List(_) => vec![String::new(); value.parts().len()],
        _ => return Err(wrong()),
    };
    let ty = |value: &Value| types::convert(&value.as_text().and_then(parse_type).ok_or_else(wrong)?);
    names.into_iter().zip(value.parts()).map(|(name, value)| Ok((name, ty(value)?))).collect()
}
