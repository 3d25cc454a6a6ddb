//! Tokens grouped by their brackets, so that a clause can be found and moved without parsing it.

use rddql_expr::{Error, Result};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan, Tokenizer, Word};

use super::dialect::RddqlDialect;
use super::{MARKER_QUOTE, MAX_NESTING, convert_span};

/// A token. If it opens a bracket, all up to the closing one comes with it.
#[derive(Clone)]
pub(super) struct Tree {
    pub token: TokenWithSpan,
    pub inside: Vec<Tree>,
    closing: Option<Box<TokenWithSpan>>,
}

impl Tree {
    /// Whether this is the unquoted word, in any letter case.
    pub fn is(&self, spelling: &str) -> bool {
        self.word().is_some_and(|word| word.quote_style.is_none() && word.value.eq_ignore_ascii_case(spelling))
    }

    pub fn is_any(&self, spellings: &[&str]) -> bool {
        spellings.iter().any(|spelling| self.is(spelling))
    }

    pub fn word(&self) -> Option<&Word> {
        if let Token::Word(word) = &self.token.token { Some(word) } else { None }
    }

    /// The same word, as no keyword.
    pub fn into_name(mut self) -> Self {
        if let Token::Word(word) = &mut self.token.token {
            word.keyword = Keyword::NoKeyword;
        }
        self
    }

    pub fn span(&self) -> Span {
        self.token.span
    }

    pub fn syntax_error(&self, expected: &str) -> Error {
        Error::invalid(format_args!("syntax error: expected {expected}")).at(convert_span(self.span()))
    }
}

impl PartialEq<Token> for Tree {
    fn eq(&self, token: &Token) -> bool {
        self.token.token == *token
    }
}

/// Groups tokens. Brackets that do not match are left for the parser to report.
pub(super) fn nest(tokens: impl IntoIterator<Item = TokenWithSpan>) -> Result<Vec<Tree>> {
    let (mut level, mut enclosing) = (Vec::new(), Vec::<(Vec<Tree>, TokenWithSpan)>::new());
    for next in tokens {
        match next.token {
            Token::LParen | Token::LBracket | Token::LBrace if enclosing.len() == MAX_NESTING => {
                return Err(super::nested_too_deeply().at(convert_span(next.span)));
            }
            Token::LParen | Token::LBracket | Token::LBrace => enclosing.push((std::mem::take(&mut level), next)),
            Token::RParen | Token::RBracket | Token::RBrace if let Some((outer, token)) = enclosing.pop() => {
                let inside = std::mem::replace(&mut level, outer);
                level.push(Tree { token, inside, closing: Some(Box::new(next)) });
            }
            _ => level.push(Tree { token: next, inside: Vec::new(), closing: None }),
        }
    }
    while let Some((outer, token)) = enclosing.pop() {
        let inside = std::mem::replace(&mut level, outer);
        level.push(Tree { token, inside, closing: None });
    }
    Ok(level)
}

pub(super) fn flatten(trees: impl IntoIterator<Item = Tree>, tokens: &mut Vec<TokenWithSpan>) {
    for Tree { token, inside, closing } in trees {
        tokens.push(token);
        flatten(inside, tokens);
        tokens.extend(closing.map(|closing| *closing));
    }
}

/// The tokens of `template`, blamed on `span`. Each `?` stands for the next of `parts`, and a name in backticks is
/// a [marker](super::marker).
pub(super) fn spell(template: &str, span: Span, parts: &[&[Tree]]) -> Result<Vec<Tree>> {
    let (mut tokens, mut parts) = (Vec::new(), parts.iter());
    for token in Tokenizer::new(&RddqlDialect, template).tokenize().map_err(Error::internal)? {
        match token {
            Token::Whitespace(_) => {}
            Token::Placeholder(_) if let Some(part) = parts.next() => flatten(part.iter().cloned(), &mut tokens),
            Token::Word(Word { value, quote_style: Some(_), .. }) => {
                let marker = Word { value, quote_style: Some(MARKER_QUOTE), keyword: Keyword::NoKeyword };
                tokens.push(TokenWithSpan::new(Token::Word(marker), span));
            }
            other => tokens.push(TokenWithSpan::new(other, span)),
        }
    }
    nest(tokens)
}

/// Whether the trees begin with these words.
pub(super) fn starts_with(trees: &[Tree], phrase: &str) -> bool {
    phrase.split(' ').enumerate().all(|(at, word)| trees.get(at).is_some_and(|tree| tree.is(word)))
}

/// Where the first of these phrases begins. A word after a dot is a name, and the `FROM` of `IS DISTINCT FROM` starts
/// no clause.
pub(super) fn find(trees: &[Tree], phrases: &[&str]) -> Option<usize> {
    let is_clause = |at: usize| match &trees[..at] {
        [.., dot] if *dot == Token::Period => false,
        [.., is, distinct] => !(distinct.is("DISTINCT") && is.is_any(&["IS", "NOT"])),
        _ => true,
    };
    let begins = |at: usize| phrases.iter().any(|phrase| starts_with(&trees[at..], phrase));
    (0..trees.len()).find(|&at| trees[at].word().is_some() && begins(at) && is_clause(at))
}

/// The trees before the first of these phrases, and the rest.
pub(super) fn split_before<'t>(trees: &'t [Tree], phrases: &[&str]) -> (&'t [Tree], &'t [Tree]) {
    trees.split_at(find(trees, phrases).unwrap_or(trees.len()))
}

/// The items of a list that commas divide.
pub(super) fn items(trees: &[Tree]) -> impl Iterator<Item = &[Tree]> {
    trees.split(|tree| *tree == Token::Comma)
}
