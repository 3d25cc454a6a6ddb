//! Calls with `OVER`.

use rddql_expr::{Error, Expr, Field, Result, SortKey, Type, Value, common_type};
use sqlparser::ast::{self, NamedWindowDefinition, NamedWindowExpr, WindowFrameBound, WindowFrameUnits};

use super::function::Call;
use super::scope::Stage;
use super::{Binder, refuse, same_name, unknown};
use crate::parse::marker;
use crate::plan::{Frame, FrameBound, FrameExclusion, FrameUnits, Plan, WindowCall, WindowFunction};
use crate::scalar::ExprExt;

/// The functions that exist only with `OVER`.
pub(super) const WINDOW_FUNCTIONS: [&str; 11] = [
    "row_number",
    "rank",
    "dense_rank",
    "percent_rank",
    "cume_dist",
    "ntile",
    "lag",
    "lead",
    "first_value",
    "last_value",
    "nth_value",
];

/// The calls of a query that see the same partitions in the same order.
pub(super) struct Window {
    partition: Vec<Expr>,
    order: Vec<SortKey>,
    pub calls: Vec<(Field, WindowCall)>,
}

impl Window {
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let keys = self.partition.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.expr));
        keys.chain(self.calls.iter_mut().flat_map(|(_, call)| call.exprs_mut()))
    }

    pub fn over(self, input: Plan) -> Plan {
        Plan::Window { input: Box::new(input), partition: self.partition, order: self.order, calls: self.calls }
    }
}

impl Binder<'_> {
    /// Notes a call for its window, and returns the column that stands for it.
    pub(super) fn window_call(&mut self, call: &Call, over: &ast::WindowType, name: String) -> Result<Expr> {
        self.frame().check_admits(Stage::Window)?;
        let spec = match over {
            ast::WindowType::WindowSpec(spec) => extended(spec, &self.frame().named_windows)?,
            ast::WindowType::NamedWindow(name) => named(name, &self.frame().named_windows)?,
        };
        let mut window = self.before(Stage::Window, "a window function", |binder| binder.window(call, &spec, name))?;
        self.check_outside_lambda(window.exprs_mut().flat_map(|expr| Expr::columns(expr)))?;
        let is_volatile = window.exprs_mut().any(|expr| expr.is_volatile());
        let (field, call) = window.calls[0].clone();
        let windows = &mut self.frame().windows;
        let is_same = |it: &&mut Window| it.partition == window.partition && it.order == window.order && !is_volatile;
        match windows.iter_mut().find(is_same) {
            Some(known) => match known.calls.iter().find(|(_, other)| *other == call) {
                Some((same, _)) => return Ok(same.clone().into()),
                None => known.calls.push((field.clone(), call)),
            },
            None => windows.push(window),
        }
        Ok(field.into())
    }

    fn window(&mut self, call: &Call, spec: &ast::WindowSpec, name: String) -> Result<Window> {
        let (mut partition, mut exclude) = (Vec::new(), FrameExclusion::NoOthers);
        for key in &spec.partition_by {
            match if let ast::Expr::Identifier(word) = key { marker(word) } else { None } {
                Some("EXCLUDE CURRENT ROW") => exclude = FrameExclusion::CurrentRow,
                Some("EXCLUDE GROUP") => exclude = FrameExclusion::Group,
                Some("EXCLUDE TIES") => exclude = FrameExclusion::Ties,
                Some(_) => {}
                None => partition.push(self.expr(key)?),
            }
        }
        let mut order = self.sort_keys(&spec.order_by)?;
        let frame = spec.window_frame.as_ref().map(|frame| self.window_frame(frame, &mut order)).transpose()?;
        let function = self.window_function(call)?;
        let frame = match function {
            WindowFunction::Nth { .. } | WindowFunction::Aggregate(_) => Frame { exclude, ..frame.unwrap_or_default() },
            _ => Frame::default(),
        };
        let call = WindowCall { function, frame };
        Ok(Window { partition, order, calls: vec![(self.ids.field(name, call.ty()), call)] })
    }

    fn window_function(&mut self, call: &Call) -> Result<WindowFunction> {
        let name = match call.name.as_str() {
            "first" if call.ignore_nulls => "first_value",
            "last" if call.ignore_nulls => "last_value",
            name => name,
        };
        let takes_nulls = matches!(name, "lag" | "lead" | "first_value" | "last_value" | "nth_value");
        if call.ignore_nulls && !takes_nulls {
            return Err(Error::invalid(format_args!("\"{name}\" takes no IGNORE NULLS")));
        }
        if self.is_aggregate(name) && !WINDOW_FUNCTIONS.contains(&name) {
            return self.aggregate_call(call).map(WindowFunction::Aggregate);
        }
        refuse([(!call.order.is_empty(), &format!("ORDER BY in the arguments of {name}"))])?;
        call.check_plain()?;
        let (mut args, ignore_nulls) = (self.exprs(call.args.iter().copied())?, call.ignore_nulls);
        let count = |expr: &mut Expr| expr.take().cast(&Type::Int64);
        Ok(match (name, args.as_mut_slice()) {
            ("row_number", []) => WindowFunction::RowNumber,
            ("rank", []) => WindowFunction::Rank,
            ("dense_rank", []) => WindowFunction::DenseRank,
            ("percent_rank", []) => WindowFunction::PercentRank,
            ("cume_dist", []) => WindowFunction::CumeDist,
            ("ntile", [buckets]) => WindowFunction::Ntile(count(buckets)?),
            ("lag" | "lead", [value, rest @ ..]) if rest.len() <= 2 => {
                let offset = rest.first_mut().map_or(Ok(Expr::bigint(1)), count)?;
                let default = rest.get_mut(1).map_or(Expr::null(Type::Null), ExprExt::take);
                let ty = common_type([&*value, &default])?;
                let (value, default) = (value.take().cast(&ty)?, default.cast(&ty)?);
                WindowFunction::Shift { value, offset, default, backwards: name == "lag", ignore_nulls }
            }
            ("first_value" | "last_value", [value]) => {
                let from_end = name == "last_value";
                WindowFunction::Nth { value: value.take(), n: Expr::bigint(1), from_end, ignore_nulls }
            }
            ("nth_value", [value, n]) => {
                WindowFunction::Nth { value: value.take(), n: count(n)?, from_end: false, ignore_nulls }
            }
            (_, args) if WINDOW_FUNCTIONS.contains(&name) => {
                return Err(Error::invalid(format_args!("\"{name}\" does not take {} arguments", args.len())));
            }
            _ => return Err(Error::invalid(format_args!("\"{name}\" is no aggregate or window function"))),
        })
    }

    /// A `RANGE` with a distance may widen the order key, to the type of the bounds.
    fn window_frame(&mut self, frame: &ast::WindowFrame, order: &mut [SortKey]) -> Result<Frame> {
        use WindowFrameBound as B;
        let ast::WindowFrame { units, start_bound: start, end_bound } = frame;
        let end = end_bound.as_ref().unwrap_or(&B::CurrentRow);
        let place = |bound: &B| match bound {
            B::Preceding(_) => 0,
            B::CurrentRow => 1,
            B::Following(_) => 2,
        };
        if place(start) > place(end) || *start == B::Following(None) || *end == B::Preceding(None) {
            return Err(Error::invalid(format_args!("a frame cannot start at {start} and end at {end}")));
        }
        let units = match units {
            WindowFrameUnits::Rows => FrameUnits::Rows,
            WindowFrameUnits::Range => FrameUnits::Range,
            WindowFrameUnits::Groups => FrameUnits::Groups,
        };
        let mut bounds = [self.frame_bound(start, units, order)?, self.frame_bound(end, units, order)?];
        if let (FrameUnits::Range, [key]) = (units, order) {
            let values = bounds.iter_mut().filter_map(|bound| match bound {
                FrameBound::Preceding(value) | FrameBound::Following(value) => Some(value),
                FrameBound::Unbounded | FrameBound::CurrentRow => None,
            });
            let values: Vec<_> = values.chain([&mut key.expr]).collect();
            let ty = common_type(values.iter().map(|value| &**value))?;
            values.into_iter().try_for_each(|value| value.take().cast(&ty).map(|cast| *value = cast))?;
        }
        let [start, end] = bounds;
        Ok(Frame { units, start, end, ..Frame::default() })
    }

    fn frame_bound(&mut self, bound: &WindowFrameBound, units: FrameUnits, order: &[SortKey]) -> Result<FrameBound> {
        let (distance, precedes) = match bound {
            WindowFrameBound::CurrentRow => return Ok(FrameBound::CurrentRow),
            WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => return Ok(FrameBound::Unbounded),
            WindowFrameBound::Preceding(Some(distance)) => (self.expr(distance)?, true),
            WindowFrameBound::Following(Some(distance)) => (self.expr(distance)?, false),
        };
        if distance.columns().is_empty() && distance.constant_value().is_ok_and(|value| is_null_or_negative(&value)) {
            return Err(Error::invalid("the distance of a frame's bound cannot be negative or NULL"));
        }
        let value = match (units, order) {
            (FrameUnits::Rows | FrameUnits::Groups, _) => distance.cast(&Type::Int64)?,
            (FrameUnits::Range, [SortKey { expr: key, descending, .. }]) => {
                refuse([(
                    key.is_volatile() || key.ty() == Type::Time,
                    "a RANGE distance from a time or a volatile key",
                )])?;
                // The bound of an integer near the end of its type lies beyond that end.
                let wide = match key.ty() {
                    Type::Int64 | Type::UInt64 | Type::Int128 => Type::Int128,
                    ty if ty.is_integer() => Type::Int64,
                    ty => ty,
                };
                Expr::call(if precedes == *descending { "+" } else { "-" }, vec![key.clone().cast(&wide)?, distance])?
            }
            (FrameUnits::Range, _) => {
                return Err(Error::invalid("RANGE with a distance needs exactly one ORDER BY key"));
            }
        };
        Ok(if precedes { FrameBound::Preceding(value) } else { FrameBound::Following(value) })
    }
}

fn is_null_or_negative(value: &Value) -> bool {
    match *value {
        Value::Int(value) => value < 0,
        Value::Float(value) => value < 0.0 || value.is_nan(),
        Value::Interval { months, days, nanos } => rddql_expr::interval_order(months, days, nanos) < 0,
        _ => value.is_null(),
    }
}

/// A window of the `WINDOW` clause. It can build only on those before it.
fn named(name: &ast::Ident, windows: &[NamedWindowDefinition]) -> Result<ast::WindowSpec> {
    let Some(at) = windows.iter().position(|window| same_name(&window.0.value, &name.value)) else {
        return Err(unknown("window", name, windows.iter().map(|window| &window.0.value)));
    };
    if windows[at + 1..].iter().any(|window| same_name(&window.0.value, &name.value)) {
        return Err(Error::invalid(format_args!("WINDOW defines \"{}\" twice", name.value)));
    }
    match &windows[at].1 {
        NamedWindowExpr::NamedWindow(other) => named(other, &windows[..at]),
        NamedWindowExpr::WindowSpec(spec) => extended(spec, &windows[..at]),
    }
}

/// `spec` with the clauses of the window that it names.
fn extended(spec: &ast::WindowSpec, windows: &[NamedWindowDefinition]) -> Result<ast::WindowSpec> {
    let ast::WindowSpec { window_name, partition_by, order_by, window_frame } = spec.clone();
    let Some(name) = window_name else { return Ok(spec.clone()) };
    let mut base = named(&name, windows)?;
    let partitions = partition_by.iter().any(|key| !matches!(key, ast::Expr::Identifier(it) if marker(it).is_some()));
    let reframes = base.window_frame.is_some() && (window_frame.is_some() || !order_by.is_empty());
    if partitions || reframes || (!order_by.is_empty() && !base.order_by.is_empty()) {
        return Err(Error::invalid(format_args!("a window can only add clauses after those of \"{}\"", name.value)));
    }
    base.partition_by.extend(partition_by);
    base.order_by.extend(order_by);
    Ok(ast::WindowSpec { window_frame: window_frame.or(base.window_frame.take()), ..base })
}
