//! Respells the expressions and joins that `sqlparser` would misread or has no hook for.

use rddql_expr::function::takes_lambda;
use rddql_expr::{Error, Result};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tree::{Tree, find, spell, split_before, starts_with};
use super::{clauses, convert_span};

const JOIN_WORDS: &[&str] = &["JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "SEMI", "ANTI"];
const EXCLUSIONS: &[&str] = &["EXCLUDE CURRENT ROW", "EXCLUDE GROUP", "EXCLUDE TIES", "EXCLUDE NO OTHERS"];

pub(super) fn respell(statement: Vec<Tree>) -> Result<Vec<Tree>> {
    clauses::respell(level(statement)?, true)
}

/// Respells the trees between one pair of brackets, innermost first.
fn level(trees: Vec<Tree>) -> Result<Vec<Tree>> {
    let mut done: Vec<Tree> = Vec::with_capacity(trees.len());
    let mut trees = trees.into_iter().peekable();
    while let Some(mut tree) = trees.next() {
        let span = tree.span();
        if !tree.inside.is_empty() {
            tree.inside = level(std::mem::take(&mut tree.inside))?;
            done.extend(bracket(tree, &done)?);
            continue;
        }
        // The parser takes `E'…'` only in other dialects.
        if let Token::EscapedStringLiteral(text) = &mut tree.token.token {
            tree.token.token = Token::SingleQuotedString(std::mem::take(text));
        }
        let starts_join = trees.peek().is_some_and(|next| next.is_any(JOIN_WORDS));
        match done.last_mut() {
            Some(last) if tree == Token::Mul && *last == Token::Mul && last.span().end == span.start => {
                last.token = TokenWithSpan::new(Token::Caret, last.span().union(&span));
            }
            Some(last) if tree.is("ISNULL") && ends_operand(last) => done.extend(spell("IS NULL", span, &[])?),
            // After SELECT, the parser takes any `top` for SQL Server's clause.
            _ if tree.is("TOP") && !trees.peek().is_some_and(|next| matches!(next.token.token, Token::Number(..))) => {
                done.push(tree.into_name());
            }
            // The parser has a flag for ClickHouse's GLOBAL on every kind of join. Ours are written with that.
            _ if starts_join && tree.is("GLOBAL") => {
                return Err(Error::unsupported("GLOBAL JOIN").at(convert_span(span)));
            }
            _ if starts_join && tree.is("ASOF") => done.extend(spell("GLOBAL", span, &[])?),
            _ if starts_join && tree.is("POSITIONAL") => done.extend(spell("GLOBAL CROSS", span, &[])?),
            _ => done.push(tree),
        }
    }
    Ok(done)
}

/// Respells a bracket by what it holds and what stands `before` it.
fn bracket(mut tree: Tree, before: &[Tree]) -> Result<Vec<Tree>> {
    let (span, inside) = (tree.span(), std::mem::take(&mut tree.inside));
    if tree == Token::LBracket && find(&inside, &["FOR"]).is_some() {
        return comprehension(&tree, &inside);
    }
    tree.inside = match before {
        [.., call, filter] if *call == Token::LParen && filter.is("FILTER") && !inside[0].is("WHERE") => {
            spell("WHERE ?", span, &[&inside])?
        }
        [.., last] if last.is("TRIM") => inside,
        [.., last] if last.is_any(&["OVER", "AS"]) && find(&inside, EXCLUSIONS).is_some() => exclusion(&inside)?,
        [.., name] if name.is("COLUMNS") => lambdas(&inside, true)?,
        [rest @ .., name] if name.word().is_some_and(|word| takes_lambda(&word.value.to_lowercase())) => {
            lambdas(&inside, rest.last().is_some_and(|dot| *dot == Token::Period))?
        }
        [.., last] if last.is("PIVOT") && find(&inside, &["FOR"]).is_some() => {
            let (pivot, mut keys) = split_before(&inside, &["GROUP BY"]);
            [pivot, &clauses::pivot_keys(&mut keys, span)?, keys].concat()
        }
        [.., last] if last.is_any(&["FROM", "JOIN", "AS", "MATERIALIZED"]) => clauses::respell(inside, true)?,
        // Within an expression, the parser knows a subquery only by its first word.
        _ if is_unmarked_query(&inside) => spell("SELECT * FROM (?)", span, &[&clauses::respell(inside, false)?])?,
        _ => clauses::respell(inside, false)?,
    };
    Ok(vec![tree])
}

/// `[e FOR x IN list IF c]` as calls of `list_filter` and `list_transform`.
fn comprehension(bracket: &Tree, inside: &[Tree]) -> Result<Vec<Tree>> {
    let (element, rest) = split_before(inside, &["FOR"]);
    let (names, rest) = split_before(&rest[1..], &["IN"]);
    let source = rest.get(1..).ok_or_else(|| bracket.syntax_error("IN after FOR"))?;
    let is_condition = |at: &usize| source[*at].is("IF") && *at > 0;
    match (0..source.len()).find(is_condition).map(|at| (&source[..at], &source[at + 1..])) {
        None => spell("list_transform(?, lambda ?: ?)", bracket.span(), &[source, names, element]),
        Some((list, condition)) if names.len() == 1 => {
            let parts = [list, names, condition, names, element];
            spell("list_transform(list_filter(?, lambda ?: ?), lambda ?: ?)", bracket.span(), &parts)
        }
        // Filtering first would change the positions.
        Some((list, condition)) => {
            let template = "flatten(list_transform(?, lambda ?: CASE WHEN ? THEN [?] ELSE [] END))";
            spell(template, bracket.span(), &[list, names, condition, element])
        }
    }
}

/// Moves a frame's `EXCLUDE` to a marker at the head of `PARTITION BY`.
fn exclusion(window: &[Tree]) -> Result<Vec<Tree>> {
    let (spec, exclusion) = split_before(window, EXCLUSIONS);
    let is_whole = |phrase: &&&str| starts_with(exclusion, phrase) && phrase.split(' ').count() == exclusion.len();
    let Some(phrase) = EXCLUSIONS.iter().find(is_whole) else { return Ok(window.to_vec()) };
    let (base, rest) = split_before(spec, &["PARTITION BY", "ORDER BY", "ROWS", "RANGE", "GROUPS"]);
    let (comma, rest) = if starts_with(rest, "PARTITION BY") { (",", &rest[2..]) } else { ("", rest) };
    spell(&format!("? PARTITION BY `{phrase}`{comma} ?"), exclusion[0].span(), &[base, rest])
}

/// `x -> body` and `(x, i) -> body` with the keyword `lambda`. In a call's first argument, the arrow reads JSON.
fn lambdas(arguments: &[Tree], is_method: bool) -> Result<Vec<Tree>> {
    let mut respelled = Vec::new();
    for (at, argument) in arguments.split_inclusive(|tree| *tree == Token::Comma).enumerate() {
        let follows_keyword = respelled.iter().any(|tree: &Tree| tree.is("lambda"));
        match argument {
            [names, arrow, body @ ..] if *arrow == Token::Arrow && (at > 0 || is_method) && !follows_keyword => {
                let parameters = if *names == Token::LParen { &names.inside } else { std::slice::from_ref(names) };
                respelled.extend(spell("lambda ?: ?", arrow.span(), &[parameters, body])?);
            }
            _ => respelled.extend_from_slice(argument),
        }
    }
    Ok(respelled)
}

fn is_unmarked_query(trees: &[Tree]) -> bool {
    match trees {
        [first, second, ..] if first.is("VALUES") => *second == Token::LParen,
        [first, second, ..] => *first == Token::LParen && second.is_any(clauses::SET_OPERATORS),
        _ => false,
    }
}

fn ends_operand(tree: &Tree) -> bool {
    match tree.token.token {
        Token::Word(_) => !tree.is_any(&["AS", "SELECT"]),
        Token::LParen | Token::LBracket | Token::Number(..) | Token::SingleQuotedString(_) => true,
        _ => false,
    }
}
