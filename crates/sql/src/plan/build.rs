//! Constructors, to build plans from the bottom up.

use rddql_expr::{AggregateCall, Comparison, Expr, Field, SortKey, Type};

use super::{Frame, Ids, Join, JoinKey, JoinKind, Plan, Side, WindowCall, WindowFunction};
use crate::scalar::{Columns, ExprExt, unchanged};

impl Plan {
    pub(crate) fn empty(fields: Vec<Field>) -> Self {
        Self::Values { fields, rows: Vec::new() }
    }

    /// One row of no columns: what a `SELECT` without `FROM` reads.
    pub(crate) fn unit() -> Self {
        Self::Values { fields: Vec::new(), rows: vec![Vec::new()] }
    }

    /// The rows that pass each condition in turn.
    pub(crate) fn filter(self, conditions: impl IntoIterator<Item = Expr>) -> Self {
        match (self, Expr::and(conditions)) {
            (plan, always) if always == Expr::bool(true) => plan,
            (Self::Filter { input, predicate }, more) => {
                Self::Filter { input, predicate: Expr::and([predicate, more]) }
            }
            (plan, predicate) => Self::Filter { input: Box::new(plan), predicate },
        }
    }

    pub(crate) fn project(self, columns: impl IntoIterator<Item = (Field, Expr)>) -> Self {
        Self::Project { input: Box::new(self), columns: columns.into_iter().collect() }
    }

    /// Exactly these of the plan's fields, in this order.
    pub(crate) fn select(self, fields: Vec<Field>) -> Self {
        if self.fields() == fields { self } else { self.project(unchanged(fields)) }
    }

    /// The plan's own columns, then these.
    pub(crate) fn extend(self, columns: impl IntoIterator<Item = (Field, Expr)>) -> Self {
        let own = self.fields();
        let known: Columns = own.iter().collect();
        let added: Vec<_> = columns.into_iter().filter(|(field, _)| !known.has(field)).collect();
        if added.is_empty() { self } else { self.project(unchanged(own).chain(added)) }
    }

    pub(crate) fn aggregate(self, keys: Vec<(Field, Expr)>, aggregates: Vec<(Field, AggregateCall)>) -> Self {
        Self::Aggregate { input: Box::new(self), keys, aggregates }
    }

    pub(crate) fn distinct(self) -> Self {
        let keys = unchanged(self.fields()).collect();
        self.aggregate(keys, Vec::new())
    }

    /// Adds a column that counts the rows of each partition from 1, and returns it too.
    pub(crate) fn numbered(self, partition: Vec<Expr>, order: Vec<SortKey>, ids: &Ids) -> (Self, Expr) {
        let field = ids.field("row_number", Type::Int64);
        let calls = vec![(field.clone(), WindowCall { function: WindowFunction::RowNumber, frame: Frame::default() })];
        (Self::Window { input: Box::new(self), partition, order, calls }, field.into())
    }

    /// The same rows, with those next to each other that are equal in the columns at these positions. If the plan
    /// sorts its rows, each such run keeps their order.
    pub fn clustered_by(self, positions: &[usize]) -> Self {
        let (fields, ids) = (self.fields(), Ids::after(&self));
        let mut keys: Vec<Expr> = positions.iter().map(|&position| fields[position].clone().into()).collect();
        let mut input = self;
        if input.is_sorted() {
            let (numbered, position) = input.numbered(Vec::new(), Vec::new(), &ids);
            input = numbered;
            keys.push(position);
        }
        let keys = keys.into_iter().map(|expr| SortKey { expr, descending: false, nulls_first: false }).collect();
        Self::Sort { input: Box::new(input), keys }.select(fields)
    }

    fn is_sorted(&self) -> bool {
        match self {
            Self::Project { input, .. } | Self::Filter { input, .. } | Self::Limit { input, .. } => input.is_sorted(),
            other => matches!(other, Self::Sort { .. } | Self::TopK { .. }),
        }
    }

    /// A limit as a filter on row numbers, which can be counted for each outer row of a subquery apart.
    pub(crate) fn numbered_limit(self, offset: usize, count: Option<usize>, ids: &Ids) -> Self {
        let (input, order) = match self {
            Self::Project { input, columns } => return input.numbered_limit(offset, count, ids).project(columns),
            Self::Sort { input, keys } => (*input, keys),
            unordered => (unordered, Vec::new()),
        };
        let fields = input.fields();
        let (numbered, number) = input.numbered(Vec::new(), order, ids);
        let test = |op, rows: usize| number.clone().compared(op, Expr::bigint(rows.try_into().unwrap_or(i64::MAX)));
        let from = (offset > 0).then(|| test(Comparison::Gt, offset));
        let to = count.map(|count| test(Comparison::LtEq, offset.saturating_add(count)));
        numbered.filter(from.into_iter().chain(to)).select(fields)
    }

    pub(crate) fn join(self, kind: JoinKind, right: Plan, conditions: Vec<Expr>) -> Self {
        Self::Join(Join::new(kind, self, right, conditions))
    }
}

impl Join {
    /// A join on all of `conditions`. Those that equate the two sides become its keys.
    ///
    /// A key is computed for every row of its side, so an equality that can fail is a key only where the join would
    /// otherwise compare all pairs. It then stays behind the earlier conditions on its side.
    pub(crate) fn new(kind: JoinKind, left: Plan, right: Plan, conditions: Vec<Expr>) -> Self {
        let conditions: Vec<_> = conditions.into_iter().flat_map(Expr::into_conjuncts).collect();
        let (mut keys, mut residual) = (Vec::new(), Vec::new());
        if !conditions.is_empty() {
            let (left, right) = (left.columns(), right.columns());
            let (safe, guarded): (Vec<_>, Vec<_>) = conditions.into_iter().partition(Expr::moves_freely);
            for condition in safe {
                match JoinKey::between(&condition, &left, &right) {
                    Some(key) if keys.contains(&key) => {}
                    Some(key) => keys.push(key),
                    None => residual.push(condition),
                }
            }
            for condition in guarded {
                match JoinKey::between(&condition, &left, &right) {
                    Some(key) if keys.is_empty() && !key.null_matches_null && !condition.is_volatile() => {
                        let guard = |side, key| behind_guards(key, side, &residual);
                        keys.push(JoinKey { left: guard(&left, key.left), right: guard(&right, key.right), ..key });
                    }
                    _ => residual.push(condition),
                }
            }
        }
        let residual = (!residual.is_empty()).then(|| Expr::and(residual));
        Self { kind, left: Box::new(left), right: Box::new(right), keys, residual, grouped: Side::Right }
    }

    /// The keys and the residual as a list of conditions.
    pub(crate) fn conditions(&self) -> Vec<Expr> {
        let residual = self.residual.iter().cloned().flat_map(Expr::into_conjuncts);
        self.keys.iter().map(JoinKey::condition).chain(residual).collect()
    }

    pub(crate) fn input(&self, side: Side) -> &Plan {
        match side {
            Side::Left => &self.left,
            Side::Right => &self.right,
        }
    }

    pub(crate) fn input_mut(&mut self, side: Side) -> &mut Plan {
        match side {
            Side::Left => &mut self.left,
            Side::Right => &mut self.right,
        }
    }
}

/// `key`, computed only for the rows that pass those of the `earlier` conditions that are on its side.
fn behind_guards(key: Expr, side: &Columns, earlier: &[Expr]) -> Expr {
    // A join that is rebuilt from its conditions has been here before.
    let applied = match &key {
        Expr::Case(branches, otherwise) if branches.len() == 1 && !otherwise.can_fail() => {
            branches[0].0.clone().into_conjuncts()
        }
        _ => Vec::new(),
    };
    let is_guard = |it: &&Expr| key.can_fail() && side.covers(it) && !it.is_volatile() && !applied.contains(it);
    let guard = Expr::and(earlier.iter().filter(is_guard).cloned());
    key.only_if(guard)
}

impl JoinKey {
    /// `condition` as a key, if it equates an expression of `left` with one of `right`.
    pub(crate) fn between(condition: &Expr, left: &Columns, right: &Columns) -> Option<Self> {
        let (op, a, b) = condition.as_equality()?;
        let is_of = |side: &Columns, expr| side.covers(expr) && side.touches(expr);
        let (left, right) = [(a, b), (b, a)].into_iter().find(|(a, b)| is_of(left, a) && is_of(right, b))?;
        Some(Self { left: left.clone(), right: right.clone(), null_matches_null: op == Comparison::NotDistinct })
    }

    pub(crate) fn condition(&self) -> Expr {
        let op = if self.null_matches_null { Comparison::NotDistinct } else { Comparison::Eq };
        self.left.clone().compared(op, self.right.clone())
    }
}

impl JoinKind {
    /// Whether a row of `side` that has no partner still affects the output.
    pub(crate) fn preserves(&self, side: Side) -> bool {
        match self {
            Self::Inner | Self::Semi => false,
            Self::Left | Self::Anti | Self::Mark(_) | Self::Single => side == Side::Left,
            Self::AsOf { keeps_unmatched } => *keeps_unmatched && side == Side::Left,
            Self::Right => side == Side::Right,
            Self::Full => true,
        }
    }

    /// Whether the columns of `side` are NULL in rows of the other side that have no partner.
    pub(crate) fn pads(&self, side: Side) -> bool {
        !matches!(self, Self::Anti | Self::Mark(_)) && self.preserves(side.other())
    }

    /// Whether the join has to see all partners of a left row together.
    pub fn must_group_right(&self) -> bool {
        matches!(self, Self::Single | Self::AsOf { .. })
    }
}

impl Side {
    #[must_use]
    pub fn other(self) -> Self {
        match self {
            Self::Left => Self::Right,
            Self::Right => Self::Left,
        }
    }
}
