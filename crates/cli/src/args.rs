//! The command line.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser, ValueHint};

use crate::output::Format;

const EXAMPLES: &str = "Examples:
  rddql data/                             A prompt, with each file as a table
  rddql --tpch 0.1                        A prompt on sample data
  rddql -c \"SUMMARIZE 'sales.csv'\"        One query on one file
  rddql data/ -f report.sql -o out.csv    A script, with its result in a file
  rddql data/ --param city=Oslo -c 'FROM shops WHERE city = $city'";

/// Runs SQL on Parquet, CSV and JSON files.
/// Without -c or -f, it reads standard input, with a prompt on a terminal.
#[derive(Parser)]
#[command(name = "rddql", bin_name = "rddql", version, verbatim_doc_comment, after_help = EXAMPLES)]
pub struct Args {
    /// A file, or a folder in which each file and sub-folder is a table
    #[arg(value_hint = ValueHint::AnyPath)]
    pub data: Vec<PathBuf>,

    /// Run this SQL
    #[arg(short = 'c', long = "command", value_name = "SQL", allow_hyphen_values = true)]
    commands: Vec<String>,

    /// Run the SQL in this file
    #[arg(short = 'f', long = "file", value_name = "FILE", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,

    /// Give $NAME this value, which is never read as SQL
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    pub parameters: Vec<(String, String)>,

    /// Add the TPC-H sample tables at this scale factor
    #[arg(long, value_name = "SF")]
    pub tpch: Option<f64>,

    /// table (default), csv, json, jsonl, markdown or line
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Table, help_heading = "Output")]
    #[arg(hide_possible_values = true, hide_default_value = true)]
    pub format: Format,

    /// Write results to a file, in its extension's format
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Output")]
    pub output: Option<PathBuf>,

    /// Print each statement's time on standard error
    #[arg(long, help_heading = "Output")]
    pub timer: bool,

    /// How many threads to use [default: all cores]
    #[arg(long, value_name = "N", help_heading = "Resources")]
    pub threads: Option<NonZero<u16>>,

    /// Such as 500MB or 4GiB [default: 80% of memory]
    #[arg(long, value_name = "SIZE", help_heading = "Resources")]
    pub memory_limit: Option<bytesize::ByteSize>,

    /// Where to spill [default: the temporary folder]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "Resources")]
    pub temp_dir: Option<PathBuf>,

    /// Run on this Spark master (python -m rddql only)
    #[arg(long, value_name = "URL", help_heading = "Resources")]
    pub spark: Option<String>,

    /// Print completions for bash, zsh, fish and others
    #[arg(long, value_name = "SHELL", exclusive = true, hide_possible_values = true)]
    pub completions: Option<clap_complete::Shell>,

    /// The -c and -f arguments, in the order that they were given.
    #[arg(skip)]
    pub scripts: Vec<Script>,
}

pub enum Script {
    Text(String),
    File(PathBuf),
}

impl Args {
    pub fn from_command_line(words: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let matches = Self::command().try_get_matches_from(words)?;
        let mut args = Self::from_arg_matches(&matches)?;
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let texts = places("commands").zip(args.commands.drain(..).map(Script::Text));
        let mut scripts: Vec<_> = texts.chain(places("files").zip(args.files.drain(..).map(Script::File))).collect();
        scripts.sort_by_key(|(place, _)| *place);
        Ok(Self { scripts: scripts.into_iter().map(|(_, script)| script).collect(), ..args })
    }
}

fn parameter(assignment: &str) -> Result<(String, String), &'static str> {
    let (name, value) = assignment.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.trim_start_matches('$').to_lowercase(), value.into()))
}
