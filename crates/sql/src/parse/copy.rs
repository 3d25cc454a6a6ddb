//! `COPY … TO`, whose options `sqlparser` does not know. They are taken off the statement, which leaves a query.

use rddql_expr::{Error, Result, Value};
use sqlparser::tokenizer::Token;

use super::convert_span;
use super::tree::{Tree, items, spell, split_before};

/// Where `COPY` writes, and how.
#[derive(Clone, Debug, PartialEq)]
pub struct CopyTarget {
    pub path: String,
    /// Each option's name in lower case. A word is its text, a list is nested, and no value at all is true.
    pub options: Vec<(String, Value)>,
}

/// The query of a `COPY` with its target, or any other statement as it is.
pub(super) fn split(statement: Vec<Tree>) -> Result<(Vec<Tree>, Option<CopyTarget>)> {
    let [copy, rest @ ..] = statement.as_slice() else { return Ok((statement, None)) };
    if !copy.is("COPY") {
        return Ok((statement, None));
    }
    let (source, target) = split_before(rest, &["TO", "FROM"]);
    let (path, options) = match target {
        [from, ..] if from.is("FROM") => return Err(Error::unsupported("COPY FROM").at(convert_span(from.span()))),
        [_, path, options @ ..] if let Token::SingleQuotedString(path) = &path.token.token => (path.clone(), options),
        _ => return Err(target.first().unwrap_or(copy).syntax_error("TO and a path in single quotes")),
    };
    let options = match &options[options.iter().take_while(|tree| tree.is("WITH")).count()..] {
        [] => Vec::new(),
        [list] if *list == Token::LParen => items(&list.inside).filter_map(option).collect::<Result<_>>()?,
        [other, ..] => return Err(other.syntax_error("the options of COPY in parentheses")),
    };
    let query = match source {
        [query] if *query == Token::LParen && !query.inside.is_empty() => query.inside.clone(),
        [table @ .., columns] if *columns == Token::LParen => {
            spell("SELECT ? FROM ?", copy.span(), &[&columns.inside, table])?
        }
        table => spell("SELECT * FROM ?", copy.span(), &[table])?,
    };
    Ok((query, Some(CopyTarget { path, options })))
}

fn option(trees: &[Tree]) -> Option<Result<(String, Value)>> {
    let (name, rest) = trees.split_first()?;
    let value = match rest {
        [] => Some(Value::Bool(true)),
        [only] => value(only),
        [equals, only] if *equals == Token::Eq => value(only),
        _ => None,
    };
    let option = name.word().map(|word| word.value.to_lowercase()).zip(value);
    Some(option.ok_or_else(|| name.syntax_error("an option's name and its value")))
}

fn value(tree: &Tree) -> Option<Value> {
    Some(match &tree.token.token {
        Token::Word(word) => word.value.as_str().into(),
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => text.as_str().into(),
        Token::Number(digits, _) => Value::Int(digits.parse().ok()?),
        Token::LParen | Token::LBracket => {
            let parts = items(&tree.inside).map(|item| if let [only] = item { value(only) } else { None });
            Value::Nested(parts.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
