//! The limit on chains of operators, which has to be checked before `sqlparser` sees them.

use rddql_expr::{Error, Result};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::convert_span;

/// The most operators on one path through a syntax tree. The parser builds a chain of them in a loop, so its own
/// depth limit does not see them, but dropping the tree recurses.
const MAX_CHAIN: usize = 10_000;

/// An upper bound on the operators along any path of the syntax tree. Fails if there are too many.
pub(super) fn longest_chain(tokens: &[TokenWithSpan]) -> Result<usize> {
    /// The text between a pair of brackets.
    #[derive(Default)]
    struct Level {
        /// These chain across commas; other operators do not.
        set_operators: usize,
        operators: usize,
        longest_inside: usize,
        longest_item: usize,
    }

    impl Level {
        fn length(&self) -> usize {
            self.set_operators + self.longest_item.max(self.operators + self.longest_inside)
        }
    }

    let (mut level, mut enclosing) = (Level::default(), Vec::new());
    for TokenWithSpan { token, span } in tokens {
        match token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                level.operators += usize::from(*token == Token::LBracket);
                enclosing.push(std::mem::take(&mut level));
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                let inside = level.length();
                level = enclosing.pop().unwrap_or_default();
                level.longest_inside = level.longest_inside.max(inside);
            }
            Token::Comma => {
                let longest_item = level.length() - level.set_operators;
                level = Level { longest_item, operators: 0, longest_inside: 0, ..level };
            }
            Token::Word(word) => match word.keyword {
                Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::MINUS => level.set_operators += 1,
                Keyword::NoKeyword | Keyword::SELECT | Keyword::ALL | Keyword::AS | Keyword::THEN => {}
                _ => level.operators += 1,
            },
            Token::Number(..) | Token::SingleQuotedString(_) | Token::Period => {}
            _ => level.operators += 1,
        }
        if level.length() > MAX_CHAIN {
            let message = format_args!("the statement chains more than {MAX_CHAIN} operators");
            return Err(Error::invalid(message).at(convert_span(*span)));
        }
    }
    Ok(level.length())
}
