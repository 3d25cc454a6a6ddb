//! The command line.

use std::num::NonZero;
use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::output::Format;

const EXAMPLES: &str = "Examples:
  rddql --tpch 0.1 -c 'SELECT count(*) FROM lineitem'
  rddql data/ -f report.sql --format csv > report.csv";

/// Runs SQL on Parquet files. With neither -c nor -f, it reads the SQL from standard input.
#[derive(Parser)]
#[command(name = "rddql", version, after_help = EXAMPLES)]
pub struct Args {
    /// A file, or a folder in which each data file and sub-folder is a table named by its stem
    pub data: Vec<PathBuf>,

    /// Run this SQL
    #[arg(short = 'c', long = "command", value_name = "SQL", allow_hyphen_values = true)]
    commands: Vec<String>,

    /// Run the SQL in this file
    #[arg(short = 'f', long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Add the TPC-H tables at this scale factor, generated as they are read
    #[arg(long, value_name = "SF")]
    pub tpch: Option<f64>,

    /// How to print results
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub format: Format,

    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZero<u16>>,

    /// The most memory that queries may hold, such as 500MB or 4GiB [default: 80% of what the machine allows]
    #[arg(long, value_name = "SIZE")]
    pub memory_limit: Option<bytesize::ByteSize>,

    /// Where to spill what does not fit in memory [default: the system's temporary folder]
    #[arg(long, value_name = "DIR")]
    pub temp_dir: Option<PathBuf>,

    /// Print each statement's time on standard error
    #[arg(long)]
    pub timer: bool,

    /// The -c and -f arguments, in the order that they were given.
    #[arg(skip)]
    pub scripts: Vec<Script>,
}

pub enum Script {
    Text(String),
    File(PathBuf),
}

impl Args {
    /// Exits with code 2 if the command line is wrong.
    pub fn from_command_line() -> Self {
        let matches = Self::command().get_matches();
        let mut args = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let texts = places("commands").zip(args.commands.drain(..).map(Script::Text));
        let mut scripts: Vec<_> = texts.chain(places("files").zip(args.files.drain(..).map(Script::File))).collect();
        scripts.sort_by_key(|(place, _)| *place);
        Self { scripts: scripts.into_iter().map(|(_, script)| script).collect(), ..args }
    }
}
