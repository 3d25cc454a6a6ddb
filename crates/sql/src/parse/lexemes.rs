//! SQL text in pieces, for an editor. The text may be unfinished.

use std::ops::Range;

use sqlparser::tokenizer::{Location, Token, Tokenizer, Whitespace};

use super::dialect::RddqlDialect;
use super::keywords::keywords;

/// What a piece of SQL text is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lexeme {
    Keyword,
    /// A name, with its quotes if it has them.
    Name,
    Number,
    /// A text literal, with its quotes.
    Text,
    Comment,
    Symbol,
    /// A quote or comment that is never closed, up to the end.
    Unclosed,
}

/// All of `sql` but its white space, in order, as ranges of bytes.
pub fn lexemes(sql: &str) -> Vec<(Lexeme, Range<usize>)> {
    let mut tokens = Vec::new();
    let is_closed = Tokenizer::new(&RddqlDialect, sql).tokenize_with_location_into_buf(&mut tokens).is_ok();
    let (mut rest, mut place, mut start) = (sql.chars(), Location::new(1, 1), 0);
    let mut pieces = Vec::new();
    for token in tokens {
        while place < token.span.end
            && let Some(next) = rest.next()
        {
            place = if next == '\n' {
                Location::new(place.line + 1, 1)
            } else {
                Location::new(place.line, place.column + 1)
            };
        }
        let end = sql.len() - rest.as_str().len();
        pieces.extend(classify(&token.token, &sql[start..end]).map(|lexeme| (lexeme, start..end)));
        start = end;
    }
    pieces.extend((!is_closed).then_some((Lexeme::Unclosed, start..sql.len())));
    pieces
}

fn classify(token: &Token, text: &str) -> Option<Lexeme> {
    Some(match token {
        Token::Whitespace(Whitespace::SingleLineComment { .. } | Whitespace::MultiLineComment(_)) => Lexeme::Comment,
        Token::Whitespace(_) => return None,
        Token::Word(_) if keywords().any(|keyword| keyword.eq_ignore_ascii_case(text)) => Lexeme::Keyword,
        Token::Word(_) => Lexeme::Name,
        Token::Number(..) => Lexeme::Number,
        Token::DollarQuotedString(_) => Lexeme::Text,
        _ if text.ends_with('\'') => Lexeme::Text,
        _ => Lexeme::Symbol,
    })
}
