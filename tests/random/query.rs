//! Random queries, in the SQL that rddql and DuckDB share.

use fastrand::Rng;

use super::expr::{Column, Kind};
use super::tables::{COLUMNS, TABLES};

pub struct Generator {
    pub random: Rng,
    aliases: usize,
    /// The kinds of the columns of `w`, once the statement's `WITH` has defined it.
    shared: Option<Vec<Kind>>,
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

/// A query's columns are `c0`, `c1` and so on.
fn columns_of(alias: &str, kinds: &[Kind]) -> Vec<Column> {
    kinds.iter().enumerate().map(|(at, &kind)| Column { name: format!("{alias}.c{at}"), kind }).collect()
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self { random: Rng::with_seed(!seed), aliases: 0, shared: None }
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.f64() < probability
    }

    pub fn statement(&mut self) -> String {
        (self.aliases, self.shared) = (0, None);
        let mut with = String::new();
        if self.chance(0.2) {
            let kinds = self.kinds();
            with = format!("WITH w AS ({}) ", self.query(&kinds, &[], 1));
            self.shared = Some(kinds);
        }
        let (kinds, depth) = (self.kinds(), self.random.usize(1..3));
        with + &self.query(&kinds, &[], depth)
    }

    fn kinds(&mut self) -> Vec<Kind> {
        [Kind::Integer].into_iter().chain((0..self.random.usize(..3)).map(|_| self.kind())).collect()
    }

    /// A query with columns of these kinds. It may read the `outer` columns of enclosing queries.
    fn query(&mut self, kinds: &[Kind], outer: &[Column], depth: usize) -> String {
        let mut sql = self.select(kinds, outer, depth);
        if self.chance(0.12) {
            let operator = self.pick(&["UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"]);
            sql = format!("{sql} {operator} {}", self.select(kinds, outer, depth.saturating_sub(1)));
        }
        if self.chance(0.15) {
            let direction = self.pick(&["NULLS LAST", "DESC NULLS LAST", "NULLS FIRST"]);
            let keys = list((1..=kinds.len()).map(|position| format!("{position} {direction}")));
            sql += &format!(" ORDER BY {keys} LIMIT {} OFFSET {}", self.random.u8(1..6), self.pick(&[0, 0, 1, 3]));
        }
        sql
    }

    fn select(&mut self, kinds: &[Kind], outer: &[Column], depth: usize) -> String {
        let (from, own) = self.from(outer, depth);
        let visible = [&own, outer].concat();
        let mut conditions: Vec<_> =
            (0..self.pick(&[0, 0, 1, 1, 2])).map(|_| self.condition(&visible, depth)).collect();
        if !outer.is_empty() && self.chance(0.7) {
            conditions.insert(0, self.tie(&own, outer));
        }
        let filter = if conditions.is_empty() { String::new() } else { format!(" WHERE {}", conditions.join(" AND ")) };
        let (items, grouping): (Vec<_>, _) = match self.random.u8(..10) {
            0..3 => self.grouped(kinds, &own, depth),
            3 => (kinds.iter().zip(0..).map(|(&kind, at)| self.windowed(kind, &own, at == 0)).collect(), String::new()),
            _ => (kinds.iter().map(|&kind| self.item(kind, &visible, depth)).collect(), String::new()),
        };
        let items = list(items.iter().enumerate().map(|(at, item)| format!("{item} AS c{at}")));
        format!("SELECT {}{items} FROM {from}{filter}{grouping}", if self.chance(0.1) { "DISTINCT " } else { "" })
    }

    fn windowed(&mut self, kind: Kind, columns: &[Column], is_first: bool) -> String {
        if is_first || self.chance(0.4) { self.window(kind, columns, is_first) } else { self.expr(kind, columns, 1) }
    }

    fn item(&mut self, kind: Kind, columns: &[Column], depth: usize) -> String {
        match kind {
            Kind::Boolean => self.condition(columns, depth),
            _ if depth > 0 && self.chance(0.15) => self.scalar_subquery(kind, columns, depth - 1),
            _ => self.expr(kind, columns, 2),
        }
    }

    /// The items, and the clauses from `GROUP BY` on.
    fn grouped(&mut self, kinds: &[Kind], columns: &[Column], depth: usize) -> (Vec<String>, String) {
        let keys: Vec<_> = (0..self.random.usize(..3)).map(|_| self.pick(columns)).collect();
        let names = list(keys.iter().map(|key| key.name.clone()));
        let forms = ["#", "#", "#", "ROLLUP (#)", "CUBE (#)", "GROUPING SETS ((#), (), (#))"];
        let mut clauses = String::new();
        if !keys.is_empty() {
            clauses = format!(" GROUP BY {}", self.pick(&forms).replace('#', &names));
        }
        if self.chance(0.25) {
            let count = Column { name: self.aggregate(Kind::Integer, columns, true), kind: Kind::Integer };
            clauses += &format!(" HAVING {}", self.expr(Kind::Boolean, &[&keys[..], &[count]].concat(), 1));
        }
        let item = |&kind: &Kind| match keys.iter().any(|key| key.kind == kind) && self.chance(0.6) {
            true => self.item(kind, &keys, depth),
            false => self.aggregate(kind, columns, true),
        };
        (kinds.iter().map(item).collect(), clauses)
    }

    fn condition(&mut self, columns: &[Column], depth: usize) -> String {
        if depth == 0 || self.chance(0.6) {
            return self.expr(Kind::Boolean, columns, 2);
        }
        let (kind, not) = (self.kind(), self.pick(&["", "NOT "]));
        let (operand, outer) = (self.expr(kind, columns, 1), if self.chance(0.6) { columns } else { &[] });
        let test = match self.random.u8(..4) {
            0 => format!("({not}EXISTS ({}))", self.query(&[kind], outer, depth - 1)),
            1 => format!("({operand} {not}IN ({}))", self.query(&[kind], outer, depth - 1)),
            2 => {
                let comparison = self.pick(&["< ANY", ">= ALL", "<> ANY", "= ALL"]);
                format!("({operand} {comparison} ({}))", self.query(&[kind], outer, depth - 1))
            }
            _ => {
                format!("({operand} {} {})", self.pick(&["=", "<", ">="]), self.scalar_subquery(kind, outer, depth - 1))
            }
        };
        if self.chance(0.2) { format!("({test} OR {})", self.expr(Kind::Boolean, columns, 1)) } else { test }
    }

    fn scalar_subquery(&mut self, kind: Kind, outer: &[Column], depth: usize) -> String {
        let alias = self.alias();
        let rows = format!("({}) {alias}", self.query(&[kind], outer, depth));
        match self.random.u8(..3) {
            0 => format!("(SELECT {alias}.c0 FROM {rows} ORDER BY 1 NULLS LAST LIMIT 1)"),
            1 if kind == Kind::Integer => format!("(SELECT count(*) FROM {rows})"),
            _ => format!("(SELECT max({alias}.c0) FROM {rows})"),
        }
    }

    /// A comparison between two sets of columns, mostly an equality.
    fn tie(&mut self, left: &[Column], right: &[Column]) -> String {
        let kind = if self.chance(0.7) { Kind::Integer } else { self.kind() };
        let op = self.pick(&["=", "=", "=", "=", "=", "IS NOT DISTINCT FROM", "<", ">="]);
        format!("({} {op} {})", self.column(kind, left), self.column(kind, right))
    }

    fn from(&mut self, outer: &[Column], depth: usize) -> (String, Vec<Column>) {
        let (mut sql, mut columns) = self.source(outer, depth);
        for _ in 0..self.pick(&[0, 0, 1, 1, 2]).min(depth + 1) {
            if depth > 0 && self.chance(0.1) {
                let (right, own) = self.derived(&columns, depth - 1);
                sql += &format!(" {} JOIN LATERAL {right} ON true", self.pick(&["INNER", "LEFT"]));
                columns.extend(own);
                continue;
            }
            let (right, own) = self.source(&[], depth);
            let kind = self.pick(&["INNER", "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"]);
            let mut on = self.tie(&columns, &own);
            match self.random.u8(..6) {
                0 => on = format!("{on} AND {}", self.tie(&columns, &own)),
                1 => on = format!("{on} AND {}", self.expr(Kind::Boolean, &[&columns[..], &own].concat(), 2)),
                2 if kind != "FULL" => on = format!("{on} OR {}", self.tie(&columns, &own)),
                _ => {}
            }
            sql += &format!(" {kind} JOIN {right} ON {on}");
            columns.extend(own.into_iter().filter(|_| !["SEMI", "ANTI"].contains(&kind)));
        }
        (sql, columns)
    }

    fn source(&mut self, outer: &[Column], depth: usize) -> (String, Vec<Column>) {
        if depth > 0 && self.chance(0.25) {
            return self.derived(outer, depth - 1);
        }
        let alias = self.alias();
        if let Some(kinds) = self.shared.clone().filter(|_| self.chance(0.6)) {
            return (format!("w {alias}"), columns_of(&alias, &kinds));
        }
        let columns = COLUMNS.iter().map(|&(name, kind)| Column { name: format!("{alias}.{name}"), kind }).collect();
        (format!("{} {alias}", self.pick(&TABLES)), columns)
    }

    fn derived(&mut self, outer: &[Column], depth: usize) -> (String, Vec<Column>) {
        let (alias, kinds) = (self.alias(), self.kinds());
        (format!("({}) {alias}", self.query(&kinds, outer, depth)), columns_of(&alias, &kinds))
    }

    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("a{}", self.aliases)
    }
}
