//! DuckDB's syntax with PostgreSQL's operator precedence, which is the one that DuckDB really has.

use std::any::TypeId;

use sqlparser::ast::{BinaryOperator, Expr, InTarget, UnaryOperator};
use sqlparser::dialect::{Dialect, DuckDbDialect, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

/// Names that the parser reserves for the clauses of other dialects.
const PLAIN_WORDS: &[Keyword] = {
    use Keyword::*;
    &[CLUSTER, CONNECT, DISTRIBUTE, EXCLUDE, EXPLAIN, FORMAT, OPEN, OUTPUT, SAMPLE, SETTINGS, SORT, START, TOP, VIEW]
};

#[derive(Debug)]
pub(super) struct RddqlDialect;

macro_rules! as_duckdb {
    ($($flag:ident),* $(,)?) => {
        $(fn $flag(&self) -> bool { DuckDbDialect.$flag() })*
    };
}

macro_rules! enabled {
    ($($flag:ident),* $(,)?) => {
        $(fn $flag(&self) -> bool { true })*
    };
}

impl Dialect for RddqlDialect {
    /// The parser asks for the dialect by type in places, to read `//` for one.
    fn dialect(&self) -> TypeId {
        DuckDbDialect.dialect()
    }

    fn is_identifier_start(&self, ch: char) -> bool {
        DuckDbDialect.is_identifier_start(ch)
    }

    fn is_identifier_part(&self, ch: char) -> bool {
        DuckDbDialect.is_identifier_part(ch)
    }

    fn supports_string_literal_column_alias(&self, explicit: bool) -> bool {
        DuckDbDialect.supports_string_literal_column_alias(explicit)
    }

    fn supports_string_literal_table_alias(&self, explicit: bool) -> bool {
        DuckDbDialect.supports_string_literal_table_alias(explicit)
    }

    // Left out: named arguments with `=`, which would misread `if(a = 1, …)`, and lambdas, which would take `->`.
    as_duckdb!(
        allow_extract_single_quotes,
        support_map_literal_syntax,
        supports_array_typedef_with_brackets,
        supports_bitwise_shift_operators,
        supports_comma_separated_trim,
        supports_comparison_in_between_low_bound,
        supports_cte_materialization,
        supports_dictionary_syntax,
        supports_explain_with_utility_options,
        supports_filter_during_aggregation,
        supports_from_first_select,
        supports_group_by_expr,
        supports_named_fn_args_with_assignment_operator,
        supports_nested_comments,
        supports_notnull_operator,
        supports_numeric_literal_underscores,
        supports_order_by_all,
        supports_select_wildcard_exclude,
        supports_select_wildcard_replace,
        supports_tilde_like_match_operator,
        supports_trailing_commas,
    );

    enabled!(
        allow_extract_custom,
        supports_non_decimal_integer_literals,
        supports_values_as_table_factor,
        supports_factorial_operator,
        supports_lambda_keyword_syntax,
        supports_map_typedef_with_parentheses,
        supports_select_expr_star,
        supports_select_wildcard_rename,
        supports_string_escape_constant,
        supports_window_clause_named_window_reference,
        supports_window_function_null_treatment_arg,
    );

    fn supports_left_associative_joins_without_parens(&self) -> bool {
        false
    }

    fn is_column_alias(&self, word: &Keyword, parser: &mut Parser) -> bool {
        PLAIN_WORDS.contains(word) || DuckDbDialect.is_column_alias(word, parser)
    }

    fn is_table_alias(&self, word: &Keyword, parser: &mut Parser) -> bool {
        PLAIN_WORDS.contains(word) || DuckDbDialect.is_table_alias(word, parser)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        PostgreSqlDialect {}.prec_value(precedence)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::Tilde | Token::DoubleTilde | Token::ExclamationMarkTilde | Token::ExclamationMarkDoubleTilde => {
                Some(Ok(self.prec_value(Precedence::PgOther)))
            }
            _ => PostgreSqlDialect {}.get_next_precedence(parser),
        }
    }

    /// `IN` before a list that has no parentheses, and the operators that the parser keeps for other dialects.
    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        let is = |at, keyword| matches!(&parser.peek_nth_token_ref(at).token, Token::Word(it) if it.keyword == keyword);
        let negated = is(0, Keyword::NOT);
        if is(negated.into(), Keyword::IN) && parser.peek_nth_token_ref(1 + usize::from(negated)).token != Token::LParen
        {
            (0..=negated.into()).for_each(|_: usize| parser.advance_token());
            let target = parser.parse_subexpr(precedence).map(|list| InTarget::Unnest(Box::new(list)));
            return Some(target.map(|target| Expr::In {
                expr: Box::new(left.clone()),
                target,
                negated,
                global: false,
            }));
        }
        let op = match parser.peek_token_ref().token {
            Token::CaretAt => BinaryOperator::PGStartsWith,
            Token::Overlap => BinaryOperator::PGOverlap,
            _ if is(0, Keyword::GLOB) => BinaryOperator::Glob,
            _ => return None,
        };
        parser.advance_token();
        let right = parser.parse_subexpr(precedence);
        Some(right.map(|right| Expr::BinaryOp { left: Box::new(left.clone()), op, right: Box::new(right) }))
    }

    /// A minus sign binds more tightly than `^`, so that `-2 ^ 2` is 4. `@` is the absolute value.
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let (op, precedence) = match parser.peek_token_ref().token {
            Token::Minus => (UnaryOperator::Minus, Precedence::Caret),
            Token::AtSign => (UnaryOperator::PGAbs, Precedence::PgOther),
            _ => return None,
        };
        parser.advance_token();
        Some(
            parser
                .parse_subexpr(self.prec_value(precedence))
                .map(|operand| Expr::UnaryOp { op, expr: Box::new(operand) }),
        )
    }
}
