//! Random expressions of a given type.

use super::query::Generator;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Integer,
    Decimal,
    Float,
    Text,
    Date,
    Boolean,
}

/// A column that is in sight.
#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
}

use Kind::*;

/// In a form, `#` and a letter stand for an operand of one [`Kind`], `#x` for one of the result's kind, and `#y` for
/// any kind, the same throughout.
const ANY_KIND: &[&str] = &["CASE WHEN #p THEN #x ELSE #x END", "CASE WHEN #p THEN #x END", "coalesce(#x, #x)"];

impl Kind {
    fn forms(self) -> &'static [&'static str] {
        match self {
            Integer => &[
                "(#i % 5 + #i % 3)",
                "(#i - 1)",
                "(#i % 100 * 2)",
                "(#i // 2)",
                "(#i % nullif(#i % 4, 0))",
                "abs(#i % 7)",
                "nullif(#i, #i)",
                "greatest(#i, #i)",
                "length(#s)",
                "month(#d)",
                "CAST(#m AS BIGINT)",
                "CAST(#p AS INTEGER)",
                "TRY_CAST(#i AS TINYINT)",
                "CASE #i WHEN 1 THEN #i WHEN 2 THEN 0 END",
            ],
            Decimal => &["(#m + #m)", "(#m - #i % 10)", "(- #m)", "round(#m, 1)", "least(#m, #m)"],
            Float => &["(#f + #f)", "(#f * 2)", "(- #f)", "CAST(#i % 9 AS DOUBLE)", "floor(#f)"],
            Text => &["(#s || #s)", "upper(#s)", "substring(#s, 1, 2)", "CAST(#i AS VARCHAR)", "concat(#s, #s)"],
            Date => &["(#d + 1)", "(#d - CAST(#i % 3 AS INTEGER))", "greatest(#d, #d)"],
            Boolean => &[
                "(#y = #y)",
                "(#y <> #y)",
                "(#y < #y)",
                "(#y >= #y)",
                "(#i > #i)",
                "(#i <= #m)",
                "(#y IS NULL)",
                "(#y IS NOT NULL)",
                "(#y IS DISTINCT FROM #y)",
                "(#y BETWEEN #y AND #y)",
                "(#y IN (#y, #y))",
                "(#i NOT IN (1, 2, #i))",
                "(#s LIKE 'a%')",
                "(#s NOT LIKE '%b')",
                "(#p AND #p)",
                "(#p OR #p)",
                "(#p OR #p AND #p)",
                "(NOT #p)",
                "(#p IS NOT TRUE)",
            ],
        }
    }

    fn literals(self) -> &'static [&'static str] {
        match self {
            Integer => &["0", "1", "2", "3", "(-1)", "100", "2147483647", "CAST(NULL AS INTEGER)"],
            Decimal => &["0.00", "1.50", "(-2.5)", "3.00", "CAST(NULL AS DECIMAL(9, 2))"],
            Float => &["0e0", "1.5e0", "(-2.5e0)", "CAST('NaN' AS DOUBLE)", "CAST(NULL AS DOUBLE)"],
            Text => &["''", "'a'", "'ab'", "'b'", "CAST(NULL AS VARCHAR)"],
            Date => &["DATE '2024-02-29'", "DATE '1970-01-01'", "CAST(NULL AS DATE)"],
            Boolean => &["true", "true", "false", "CAST(NULL AS BOOLEAN)"],
        }
    }
}

impl Generator {
    pub fn kind(&mut self) -> Kind {
        self.pick(&[Integer, Integer, Integer, Integer, Decimal, Float, Text, Text, Date, Boolean])
    }

    /// A column of this kind, or else a constant.
    pub fn column(&mut self, kind: Kind, columns: &[Column]) -> String {
        let fitting: Vec<_> = columns.iter().filter(|column| column.kind == kind).collect();
        if fitting.is_empty() { self.pick(kind.literals()).to_string() } else { self.pick(&fitting).name.clone() }
    }

    pub fn expr(&mut self, kind: Kind, columns: &[Column], depth: usize) -> String {
        if depth == 0 || (kind != Boolean && self.chance(0.4)) {
            let columns = if self.chance(0.2) { &[] } else { columns };
            return self.column(kind, columns);
        }
        let forms = if self.chance(0.15) { ANY_KIND } else { kind.forms() };
        let form = self.pick(forms);
        self.fill(form, kind, columns, depth - 1)
    }

    pub fn fill(&mut self, form: &str, result: Kind, columns: &[Column], depth: usize) -> String {
        let (free, mut pieces) = (self.kind(), form.split('#'));
        let start = pieces.next().unwrap().to_string();
        pieces.fold(start, |sql, piece| {
            let kinds = [Integer, Decimal, Float, Text, Date, Boolean, result, free];
            sql + &self.expr(kinds["imfsdpxy".find(&piece[..1]).unwrap()], columns, depth) + &piece[1..]
        })
    }

    /// A call that is valid in a grouping and, if it need not be `DISTINCT`, over a window.
    pub fn aggregate(&mut self, kind: Kind, columns: &[Column], may_be_distinct: bool) -> String {
        let forms: &[&str] = match kind {
            Integer => &["count(*)", "count(#y)", "count(?#y)", "sum(?#i % 1000)", "min(#x)", "max(#x)"],
            Decimal => &["sum(?#m)", "min(#x)", "max(#x)"],
            Float => &["sum(#f)", "min(#x)", "max(#x)"],
            Boolean => &["bool_and(#p)", "bool_or(#p)"],
            Text | Date => &["min(#x)", "max(#x)"],
        };
        let distinct = if may_be_distinct && self.chance(0.5) { "DISTINCT " } else { "" };
        let filter = if self.chance(0.15) { " FILTER (WHERE #p)" } else { "" };
        let form = self.pick(forms).replace('?', distinct) + filter;
        self.fill(&form, kind, columns, 1)
    }

    /// Only the first call of a query may depend on the order of rows. It orders by all columns, so that rows tie only
    /// if they are the same.
    pub fn window(&mut self, kind: Kind, columns: &[Column], is_first: bool) -> String {
        let partition = self.pick(&["", "PARTITION BY #i", "PARTITION BY #y", "PARTITION BY #p, #i"]);
        let direction = self.pick(&["NULLS LAST", "DESC NULLS LAST", "NULLS FIRST", "DESC NULLS FIRST"]);
        let start = self.pick(&["UNBOUNDED PRECEDING", "2 PRECEDING", "1 PRECEDING", "CURRENT ROW"]);
        let end = self.pick(&["CURRENT ROW", "1 FOLLOWING", "3 FOLLOWING", "UNBOUNDED FOLLOWING"]);
        let exclude = self.pick(&["", "", "", "EXCLUDE CURRENT ROW", "EXCLUDE GROUP", "EXCLUDE TIES"]);
        let (aggregate, bounds) =
            (self.aggregate(kind, columns, false), format!("BETWEEN {start} AND {end} {exclude}"));
        let all = columns.iter().map(|column| format!("{} {direction}", column.name)).collect::<Vec<_>>().join(", ");
        let by_position =
            ["lag(#x)", "lead(#x, 2)", "first_value(#x)", "last_value(#x IGNORE NULLS)", "nth_value(#x, 2)"];
        let (call, rest) = match self.random.u8(..7) {
            0 if is_first => (aggregate, format!("ORDER BY {all} ROWS {bounds}")),
            1 if is_first => {
                (self.pick(&by_position).to_string(), format!("ORDER BY {all} ROWS BETWEEN {start} AND {end}"))
            }
            2 if is_first && kind == Integer => {
                (self.pick(&["row_number()", "ntile(3)"]).into(), format!("ORDER BY {all}"))
            }
            3 if kind == Integer => (self.pick(&["rank()", "dense_rank()"]).into(), format!("ORDER BY #y {direction}")),
            4 => (aggregate, format!("ORDER BY #i % 10 {direction} RANGE {bounds}")),
            5 => (aggregate, format!("ORDER BY #y {direction} GROUPS {bounds}")),
            _ => (aggregate, String::new()),
        };
        self.fill(&format!("{call} OVER ({partition} {rest})"), kind, columns, 0)
    }
}
