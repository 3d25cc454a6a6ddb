//! From text to syntax trees, one statement at a time.
//!
//! `sqlparser` does the parsing. What it has no grammar for is first respelled, token by token, as something that it
//! has. Where that takes more than standard SQL, a [`marker`] carries the meaning to the binder.

mod clauses;
mod copy;
mod dialect;
mod keywords;
mod lexemes;
mod limits;
mod respell;
mod tree;

use rddql_expr::{Error, Position, Result, Span};
use sqlparser::ast;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{self, Location, Token, TokenWithSpan, Tokenizer};

pub use self::copy::CopyTarget;
use self::dialect::RddqlDialect;
pub use self::keywords::{keywords, quoted_name};
pub use self::lexemes::{Lexeme, lexemes};

/// How deeply the parser may recurse. A parenthesis takes one level and a subquery two.
const MAX_NESTING: usize = 128;

/// The most bytes of SQL that are parsed at once. Their tokens take some thirty times as much memory.
const MAX_TEXT_BYTES: usize = 64 << 20;

/// The quote of a [`marker`]. The tokenizer never gives it, so no user can write one.
const MARKER_QUOTE: char = '[';

/// A statement whose syntax is right. Its names and types are for [`bind`](crate::bind()) to check.
#[derive(Clone, Debug)]
pub struct ParsedStatement {
    pub(crate) ast: ast::Statement,
    /// No path through `ast` has more operators than this.
    pub(crate) longest_chain: usize,
    pub(crate) span: Option<Span>,
    /// The name or number of each parameter, without its `$`.
    pub(crate) parameters: Vec<String>,
    /// Where the result goes, if the statement is the query of a `COPY`.
    pub(crate) copy: Option<CopyTarget>,
}

impl std::fmt::Display for ParsedStatement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.ast.fmt(f)
    }
}

impl ParsedStatement {
    /// The name or number of each parameter, in lower case and without its `$`.
    pub fn parameters(&self) -> &[String] {
        &self.parameters
    }

    /// Where its first word stands in its script.
    pub fn span(&self) -> Option<Span> {
        self.span
    }
}

/// The text of a name that respelling put into the statement.
pub(crate) fn marker(name: &ast::Ident) -> Option<&str> {
    (name.quote_style == Some(MARKER_QUOTE)).then_some(&name.value)
}

/// The statements of a script. Each is parsed when it is asked for, so those before a syntax error can run.
pub fn parse(sql: &str) -> impl Iterator<Item = Result<ParsedStatement>> + use<> {
    let mut tokens = Vec::new();
    let mut failure = if sql.len() > MAX_TEXT_BYTES {
        Some(Error::invalid(format_args!("the SQL is longer than {} MiB", MAX_TEXT_BYTES >> 20)))
    } else {
        let failure = Tokenizer::new(&RddqlDialect, sql).tokenize_with_location_into_buf(&mut tokens).err();
        failure.map(|error| syntax_error(&error.message).at(character_at(error.location)))
    };
    let mut tokens = tokens.into_iter();
    std::iter::from_fn(move || {
        let mut statement = Vec::new();
        for next in tokens.by_ref() {
            match next.token {
                Token::SemiColon if !statement.is_empty() => return Some(parse_statement(statement)),
                Token::SemiColon | Token::Whitespace(_) => {}
                _ => statement.push(next),
            }
        }
        match failure.take() {
            Some(error) => Some(Err(error)),
            None => (!statement.is_empty()).then(|| parse_statement(statement)),
        }
    })
}

fn parse_statement(tokens: Vec<TokenWithSpan>) -> Result<ParsedStatement> {
    // A longer statement was not typed, and is not worth parsing several times.
    let typed = if tokens.len() <= 10_000 { tokens.clone() } else { Vec::new() };
    parse_tokens(tokens).map_err(|error| keywords::blame_misspelling(error, &typed))
}

/// The type that a text names, such as `DECIMAL(9, 2)`.
pub(crate) fn parse_type(text: &str) -> Option<ast::DataType> {
    let mut parser = Parser::new(&RddqlDialect).try_with_sql(text).ok()?;
    parser.parse_data_type().ok().filter(|_| parser.peek_token() == Token::EOF)
}

fn parse_tokens(mut written: Vec<TokenWithSpan>) -> Result<ParsedStatement> {
    let (parameters, mut tokens) = (number_parameters(&mut written)?, Vec::with_capacity(written.len()));
    let (statement, copy) = copy::split(tree::nest(written)?)?;
    tree::flatten(respell::respell(statement)?, &mut tokens);
    let longest_chain = limits::longest_chain(&tokens)?;
    let spans: Vec<_> = tokens.iter().map(|token| token.span).collect();
    let mut parser = Parser::new(&RddqlDialect).with_recursion_limit(MAX_NESTING).with_tokens_with_locations(tokens);
    let parsed = parser.parse_statement().and_then(|ast| match parser.peek_token() {
        end if end.token == Token::EOF => Ok(ast),
        other => parser.expected("the end of the statement", other),
    });
    match parsed {
        Ok(ast) => Ok(ParsedStatement { ast, longest_chain, span: convert_span(spans[0]), parameters, copy }),
        Err(ParserError::RecursionLimitExceeded) => Err(nested_too_deeply().at(convert_span(spans[0]))),
        Err(ParserError::ParserError(message) | ParserError::TokenizerError(message)) => {
            // The parser gives the place only as text at the end of its message, and none for the end of the input.
            let blamed = spans.iter().find_map(|span| Some((message.strip_suffix(&span.start.to_string())?, span)));
            let (message, span) = blamed.unwrap_or((&message, &spans[spans.len() - 1]));
            Err(syntax_error(message).at(convert_span(*span)))
        }
    }
}

/// Gives each `?` its number, and returns the names of all parameters.
fn number_parameters(tokens: &mut [TokenWithSpan]) -> Result<Vec<String>> {
    let (mut names, mut anonymous) = (Vec::new(), 0);
    for TokenWithSpan { token, span } in tokens {
        let Token::Placeholder(name) = token else { continue };
        if name == "?" {
            anonymous += 1;
            *name = format!("${anonymous}");
        }
        names.push(name[1..].to_lowercase());
        if anonymous > 0 && anonymous < names.len() {
            return Err(Error::invalid("a statement cannot mix ? with other parameters").at(convert_span(*span)));
        }
    }
    Ok(names)
}

fn nested_too_deeply() -> Error {
    Error::invalid(format_args!("the statement is nested too deeply: over {MAX_NESTING} levels"))
}

fn syntax_error(message: &str) -> Error {
    let message = message.replacen("Expected:", "expected", 1).replacen("found: EOF", "found nothing", 1);
    Error::invalid(format_args!("syntax error: {}", message.replacen("found:", "found", 1)))
}

fn character_at(start: Location) -> Option<Span> {
    convert_span(tokenizer::Span::new(start, Location::new(start.line, start.column + 1)))
}

/// Our span for the parser's, which is empty where it does not know.
pub(crate) fn convert_span(span: tokenizer::Span) -> Option<Span> {
    let position = |at: Location| Position { line: at.line as usize, column: at.column as usize };
    (span.start.line > 0).then(|| Span { start: position(span.start), end: position(span.end) })
}
