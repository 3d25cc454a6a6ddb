//! What `SET` can change.

use rddql_expr::{Error, Result};
use rddql_rdd::JoinStrategy;
use rddql_sql::Options;

#[derive(Clone, Copy, Default)]
pub(crate) struct Settings {
    pub planning: Options,
    pub join_strategy: JoinStrategy,
}

impl Settings {
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        const SWITCH: &[(&str, bool)] = &[("true", true), ("false", false), ("on", true), ("off", false)];
        const STRATEGIES: &[(&str, JoinStrategy)] = &[
            ("auto", JoinStrategy::Streamed),
            ("streamed", JoinStrategy::Streamed),
            ("partitioned", JoinStrategy::Partitioned),
        ];
        match name {
            "integer_division" => self.planning.integer_division = choose(name, value, SWITCH)?,
            "join_strategy" => self.join_strategy = choose(name, value, STRATEGIES)?,
            "optimizer" => self.planning.optimizer = choose(name, value, SWITCH)?,
            _ => {
                let known = "the settings are integer_division, join_strategy and optimizer".to_string();
                return Err(Error::invalid(format_args!("unknown setting \"{name}\"")).with_hint(known));
            }
        }
        Ok(())
    }
}

fn choose<T: Copy>(name: &str, value: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value)).map(|(_, choice)| *choice).ok_or_else(|| {
        let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
        Error::invalid(format_args!("{name} cannot be \"{value}\""))
            .with_hint(format!("use one of {}", words.join(", ")))
    })
}
