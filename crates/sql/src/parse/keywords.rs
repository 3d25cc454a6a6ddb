//! The keywords that people write, and the search for one that was misspelt.

use rddql_expr::{Error, closest};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::{convert_span, parse_tokens};

/// The parser's own list has a thousand words from all its dialects, and most of them make good names.
const KEYWORDS: &str = "SELECT FROM WHERE GROUP ORDER BY HAVING LIMIT OFFSET JOIN ON USING AS AND OR NOT WITH \
    ALL ANALYZE ANTI ANY ASC ASOF BETWEEN CACHE CASE CAST COLUMNS COPY CREATE CROSS CUBE CURRENT DEFAULT DESC DESCRIBE \
    DISTINCT DROP ELSE END ESCAPE EXCEPT EXCLUDE EXISTS EXPLAIN FALSE FILTER FIRST FOLLOWING FORMAT FULL GROUPING IF \
    ILIKE IN INNER INSERT INTERSECT INTERVAL INTO IS LAST LATERAL LEFT LIKE NATURAL NULL NULLS OUTER OVER PARTITION \
    PIVOT PRECEDING QUALIFY RANGE RECURSIVE REPLACE RIGHT ROLLUP ROW ROWS SAMPLE SEMI SET SETS SHOW SUMMARIZE TABLE \
    TABLES THEN TO TRUE TRY_CAST UNBOUNDED UNCACHE UNION UNNEST UNPIVOT VALUES VIEW WHEN WINDOW WITHIN \
    BIGINT BLOB BOOLEAN DATE DECIMAL DOUBLE FLOAT INTEGER TIME TIMESTAMP VARCHAR";

/// A misspelt keyword often passes for an alias, and the parser then stumbles up to this many tokens later.
const SUSPECTS: usize = 4;

/// The common keywords in upper case, the most used first.
pub fn keywords() -> impl Iterator<Item = &'static str> {
    KEYWORDS.split(' ')
}

/// A name as SQL must spell it: in quotes, unless it is a plain word.
pub fn quoted_name(name: &str) -> String {
    let is_word = name.starts_with(|c: char| !c.is_numeric()) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_plain = is_word && !keywords().any(|keyword| keyword.eq_ignore_ascii_case(name));
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// Moves a syntax error to a word near it, if the statement parses further with a keyword in that word's place.
pub(super) fn blame_misspelling(error: Error, tokens: &[TokenWithSpan]) -> Error {
    let (Error::Invalid { .. }, Some(stumbled)) = (&error, error.span()) else { return error };
    let misspelling = |at: usize| {
        let Token::Word(word) = &tokens[at].token else { return None };
        let keyword = closest(&word.value, keywords()).filter(|_| word.quote_style.is_none())?;
        let is_known = word.keyword != Keyword::NoKeyword && (at == 0 || word.value.len() > keyword.len());
        if is_known || keyword.eq_ignore_ascii_case(&word.value) || word.value.len() < 3 {
            return None;
        }
        let mut mended = tokens.to_vec();
        mended[at].token = Token::make_keyword(&keyword);
        let is_better =
            parse_tokens(mended).map_or_else(|it| it.span().is_some_and(|it| it.start > stumbled.end), |_| true);
        let blamed = Error::invalid(format_args!("syntax error at \"{}\"", word.value));
        is_better.then(|| blamed.at(convert_span(tokens[at].span)).with_hint(format!("did you mean \"{keyword}\"?")))
    };
    let end = tokens.partition_point(|token| convert_span(token.span).is_some_and(|it| it.start <= stumbled.start));
    (end.saturating_sub(SUSPECTS)..end).rev().find_map(misspelling).unwrap_or(error)
}
