//! Respells DuckDB's statements and clauses as the standard ones that `sqlparser` reads.

use rddql_expr::{Error, Result};
use sqlparser::tokenizer::{Span, Token};

use super::convert_span;
use super::tree::{Tree, find, items, spell, split_before, starts_with};

pub(super) const SET_OPERATORS: &[&str] = &["UNION", "INTERSECT", "EXCEPT"];
const QUERY_WORDS: &[&str] = &["SELECT", "FROM", "WITH", "VALUES", "TABLE", "PIVOT", "UNPIVOT"];
const AFTER_SELECT: &[&str] =
    &["FROM", "WHERE", "GROUP BY", "HAVING", "WINDOW", "QUALIFY", "USING SAMPLE", "ORDER BY", "LIMIT", "OFFSET"];
const AFTER_PIVOT: &[&str] = &["USING", "INTO", "GROUP BY", "ORDER BY", "LIMIT", "OFFSET"];

/// Respells the trees between one pair of brackets. Only where a table or statement may stand does a first word such
/// as `DESCRIBE` begin one.
pub(super) fn respell(mut trees: Vec<Tree>, may_be_statement: bool) -> Result<Vec<Tree>> {
    if may_be_statement && trees.first().is_some_and(|first| first.is("EXPLAIN")) {
        trees = explain(&trees)?;
    }
    let start = query_start(&trees);
    let Some(first) = trees.get(start) else { return Ok(trees) };
    let query = &trees[start..];
    let respelled = if first.is_any(&["PIVOT", "UNPIVOT"]) && find(query, &["ON", "USING"]).is_some() {
        if first.is("PIVOT") { pivot(query)? } else { unpivot(query)? }
    } else if may_be_statement && query.len() > 1 && first.is_any(&["DESCRIBE", "DESC", "SHOW", "SUMMARIZE"]) {
        description(query)?
    } else if first.is_any(&["SELECT", "FROM", "TABLE"]) || find(query, SET_OPERATORS).is_some() {
        let (mut rest, mut arms) = (query, Vec::new());
        while let Some(at) = find(rest, SET_OPERATORS) {
            let words =
                rest[at + 1..].iter().take_while(|tree| tree.is_any(&["ALL", "DISTINCT", "BY", "NAME"])).count();
            arms.extend(select(&rest[..at])?);
            arms.extend_from_slice(&rest[at..=at + words]);
            rest = &rest[at + words + 1..];
        }
        arms.extend(select(rest)?);
        arms
    } else {
        return table_samples(trees);
    };
    trees.truncate(start);
    trees.extend(respelled);
    table_samples(trees)
}

/// `EXPLAIN` with its options always in parentheses, so that a query in parentheses is not taken for them.
fn explain(trees: &[Tree]) -> Result<Vec<Tree>> {
    let (analyze, rest) = trees[1..].split_at(trees.get(1).is_some_and(|it| it.is_any(&["ANALYZE", "ANALYSE"])).into());
    let is_option = |first: &Tree| first.word().is_some() && !first.is_any(QUERY_WORDS);
    let (options, query) = match rest {
        [options, query @ ..] if options.inside.first().is_some_and(is_option) => (&options.inside[..], query),
        [word, ..] if word.is_any(&["VERBOSE", "QUERY", "ESTIMATE", "FORMAT"]) => return Ok(trees.to_vec()),
        query => (&[][..], query),
    };
    let template = match (analyze, options) {
        ([], []) => "EXPLAIN (FORMAT text ?) ?",
        ([], _) => "EXPLAIN (?) ?",
        (_, []) => "EXPLAIN (ANALYZE ?) ?",
        _ => "EXPLAIN (ANALYZE, ?) ?",
    };
    spell(template, trees[0].span(), &[options, query])
}

/// Where the query of a statement begins, after its `WITH`.
fn query_start(trees: &[Tree]) -> usize {
    std::iter::successors(Some(0), |&start| Some(start + preamble(&trees[start..])?)).last().unwrap_or(0)
}

/// The length of the clause that `trees` begin with, if it comes before a query.
fn preamble(trees: &[Tree]) -> Option<usize> {
    let first = trees.first()?;
    let ends_ctes = |at: &usize| {
        trees[*at - 1] == Token::LParen && trees[*at - 2].is_any(&["AS", "MATERIALIZED"]) && trees[*at] != Token::Comma
    };
    match () {
        () if first.is("EXPLAIN") && trees.get(1).is_some_and(|options| *options == Token::LParen) => Some(2),
        () if first.is("CREATE") => find(trees, &["AS"]).map(|at| at + 1),
        () if first.is("INSERT") => find(trees, &["VALUES", "SELECT", "FROM", "WITH", "PIVOT", "UNPIVOT"]),
        () if first.is("WITH") => (2..trees.len()).find(ends_ctes),
        () => None,
    }
}

/// One `SELECT`, with its list first, its aliases last, and its sample as a marker at the head of `FROM`.
fn select(trees: &[Tree]) -> Result<Vec<Tree>> {
    let Some(first) = trees.first() else { return Ok(Vec::new()) };
    let span = first.span();
    if first.is("TABLE") {
        return spell("SELECT * FROM ?", span, &[&trees[1..]]);
    }
    if first.is("FROM") {
        let (from, rest) = split_before(trees, &["SELECT"]);
        let (list, rest) = split_before(rest, AFTER_SELECT);
        return select(&spell(if list.is_empty() { "SELECT * ? ? ?" } else { "? ? ?" }, span, &[list, from, rest])?);
    }
    let (list, rest) = split_before(trees, AFTER_SELECT);
    let mut respelled = aliases_last(list)?;
    match split_before(rest, &["USING SAMPLE"]) {
        ([from, clauses @ ..], [using, _, sample @ ..]) if from.is("FROM") => {
            let (sample, rest) = split_before(sample, AFTER_SELECT);
            respelled.extend(spell("FROM `sample` TABLESAMPLE ?, ? ?", using.span(), &[sample, clauses, rest])?);
        }
        _ => respelled.extend_from_slice(rest),
    }
    Ok(respelled)
}

/// `name: value` as `value AS name`.
fn aliases_last(list: &[Tree]) -> Result<Vec<Tree>> {
    let (keywords, list) =
        list.split_at(list.iter().take_while(|it| it.is_any(&["SELECT", "DISTINCT", "ALL"])).count());
    let mut respelled = keywords.to_vec();
    for item in list.split_inclusive(|tree| *tree == Token::Comma) {
        match item {
            [name, colon, rest @ ..] if *colon == Token::Colon => {
                let (value, comma) = rest.split_at(items(rest).next().map_or(0, <[Tree]>::len));
                respelled.extend(spell("? AS ? ?", colon.span(), &[value, std::slice::from_ref(name), comma])?);
            }
            _ => respelled.extend_from_slice(item),
        }
    }
    Ok(respelled)
}

/// Each way to write a sample as `TABLESAMPLE (size PERCENT or ROWS) [REPEATABLE (seed)]`. The method changes nothing.
fn table_samples(mut trees: Vec<Tree>) -> Result<Vec<Tree>> {
    let is_method = |tree: &Tree| tree.is_any(&["BERNOULLI", "SYSTEM", "RESERVOIR"]);
    let is_unit = |tree: &Tree| *tree == Token::Mod || tree.is_any(&["PERCENT", "ROWS"]);
    let mut from = 0;
    while let Some(at) = find(&trees[from..], &["TABLESAMPLE"]) {
        from += at + 1;
        let (mut method, size, mut length) = match &trees[from..] {
            [method, size, ..] if is_method(method) && *size == Token::LParen => (Some(method), &size.inside[..], 2),
            [size, ..] if *size == Token::LParen => (None, &size.inside[..], 1),
            [_, unit, ..] if is_unit(unit) => (None, &trees[from..from + 2], 2),
            rest => (None, &rest[..rest.len().min(1)], rest.len().min(1)),
        };
        let mut seed: &[Tree] = &[];
        if let Some(options) = trees.get(from + length).filter(|it| it.inside.first().is_some_and(is_method)) {
            (method, seed, length) = (options.inside.first(), options.inside.get(2..).unwrap_or_default(), length + 1);
        }
        let (size, is_percent) = match size {
            [size @ .., unit] if is_unit(unit) => (size, !unit.is("ROWS")),
            size => (size, method.is_some_and(|method| !method.is("RESERVOIR"))),
        };
        let unit = if is_percent { "PERCENT" } else { "ROWS" };
        let template = format!("(? {unit}) {}", if seed.is_empty() { "" } else { "REPEATABLE (?)" });
        let sample = spell(&template, trees[from - 1].span(), &[size, seed])?;
        trees.splice(from..from + length, sample);
    }
    Ok(trees)
}

/// `SHOW TABLES`, and `DESCRIBE` or `SUMMARIZE` of a table or query, as queries.
fn description(trees: &[Tree]) -> Result<Vec<Tree>> {
    let (span, subject) = (trees[0].span(), &trees[1..]);
    if starts_with(trees, "SHOW TABLES") && trees.len() == 2 {
        return spell("SELECT table_name AS name FROM information_schema.tables ORDER BY 1", span, &[]);
    }
    let function = if trees[0].is("SUMMARIZE") { "summarize" } else { "describe" };
    let subject = match subject {
        [first, ..] if first.is_any(QUERY_WORDS) => respell(subject.to_vec(), false)?,
        [_, second, ..] if trees[0].is("SHOW") && *second != Token::Period => return Ok(trees.to_vec()),
        table => spell("SELECT * FROM ?", span, &[table])?,
    };
    spell(&format!("SELECT * FROM `{function}`((?))"), span, &[&subject])
}

/// Takes a clause of `PIVOT` or `UNPIVOT` off the front of `trees`, and returns it without its keywords.
fn pivot_clause<'t>(trees: &mut &'t [Tree], keywords: &str) -> Option<&'t [Tree]> {
    let rest = starts_with(trees, keywords).then(|| &trees[keywords.split(' ').count()..])?;
    let clause;
    (clause, *trees) = split_before(rest, AFTER_PIVOT);
    Some(clause)
}

/// Takes a `GROUP BY` off the front of `trees`, and returns its keys as the arguments of a marker.
pub(super) fn pivot_keys(trees: &mut &[Tree], span: Span) -> Result<Vec<Tree>> {
    pivot_clause(trees, "GROUP BY").map_or(Ok(Vec::new()), |keys| spell("DEFAULT ON NULL (`by`(?))", span, &[keys]))
}

/// `PIVOT table ON columns USING aggregates GROUP BY keys`.
fn pivot(trees: &[Tree]) -> Result<Vec<Tree>> {
    let (span, (table, mut rest)) = (trees[0].span(), split_before(&trees[1..], &["ON", "USING"]));
    let on =
        pivot_clause(&mut rest, "ON").ok_or_else(|| Error::unsupported("PIVOT without ON").at(convert_span(span)))?;
    let count = spell("count(*)", span, &[])?;
    let mut using = Vec::new();
    for measure in items(pivot_clause(&mut rest, "USING").unwrap_or(&count)).filter(|it| !it.is_empty()) {
        // The parser takes only a call here.
        let (value, alias) = match measure {
            [.., call, alias] if *call == Token::LParen && alias.word().is_some() && !alias.is("END") => {
                (&measure[..measure.len() - 1], spell("AS ?", span, &[std::slice::from_ref(alias)])?)
            }
            _ => {
                let (value, alias) = split_before(measure, &["AS"]);
                (value, alias.to_vec())
            }
        };
        let (comma, call) =
            (if using.is_empty() { "" } else { "," }, if value.len() == 2 { "?" } else { "coalesce(?)" });
        using.extend(spell(&format!("{comma} {call} ?"), span, &[value, &alias])?);
    }
    let keys = pivot_keys(&mut rest, span)?;
    let mut columns = Vec::new();
    for column in items(on).filter(|column| !column.is_empty()) {
        columns.extend(spell(if columns.is_empty() { "(?)" } else { ", (?)" }, span, &[column])?);
    }
    let values = match on {
        [column @ .., is_in, values] if is_in.is("IN") && columns.len() == 1 => {
            spell("((?)) IN (?)", span, &[column, &values.inside])?
        }
        _ => spell("(?) IN (ANY)", span, &[&columns])?,
    };
    spell("SELECT * FROM ? PIVOT (? FOR ? ?) ?", span, &[table, &using, &values, &keys, rest])
}

/// `UNPIVOT table ON columns INTO NAME name VALUE values`.
fn unpivot(trees: &[Tree]) -> Result<Vec<Tree>> {
    let (span, (table, mut rest)) = (trees[0].span(), split_before(&trees[1..], &["ON"]));
    let on = pivot_clause(&mut rest, "ON").ok_or_else(|| trees[0].syntax_error("ON after the table of UNPIVOT"))?;
    let defaults = spell("NAME name VALUE value", span, &[])?;
    match pivot_clause(&mut rest, "INTO").unwrap_or(&defaults) {
        into @ [_, _, value, values @ ..] if into[0].is("NAME") && value.is_any(&["VALUE", "VALUES"]) => {
            spell("SELECT * FROM ? UNPIVOT ((?) FOR ? IN (?)) ?", span, &[table, values, &into[1..2], on, rest])
        }
        _ => Err(trees[0].syntax_error("INTO NAME name VALUE value")),
    }
}
