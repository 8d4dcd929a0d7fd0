//! The command line: parses it, and hands it to a command.

use base::error::{Exit, Result};
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    check, compare, corpus_minimize, corpus_rename, demo, doctor, explore, fuzz, init, learn, leftover_snapshot, merge,
    replay, report, sample, serve, tlc,
};
use crate::config::schema;
use crate::laws::LAWS;
use crate::report::{say, show_error};

/// Tests a running HTTP API against a TLA+ model of it.
#[derive(Parser)]
#[command(name = "tlafuzz", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  tlafuzz demo                          find the bugs in the built-in shop
  tlafuzz explore -o api.yaml -u URL    test a service against the laws, with no model
  tlafuzz learn -o api.yaml -u URL      write a model of what it does
  tlafuzz doctor                        check ./tlafuzz.toml, its spec and its target
  tlafuzz fuzz --time 8h --out night    run a campaign

Exit codes: 0 clean; 1 a failing finding; 2 bad usage, config or spec;
3 the target or the model could not be used, or too little was tested.";

#[derive(Subcommand)]
enum Command {
    /// Fuzz the built-in shop. Needs no Java, no network and no files
    Demo(demo::Options),
    /// Write a first config from an OpenAPI document, a spec or both
    Init(init::Options),
    /// Write a model, and its rules in plain sentences, from what a running service does
    Learn(learn::Options),
    /// Check the config, the spec and the target, and run each action once
    Doctor(doctor::Options),
    /// Run a campaign
    Fuzz(fuzz::Options),
    /// Build a state graph from an OpenAPI document, with no spec
    Explore(explore::Options),
    /// Find where a new version of a service behaves differently from an old one
    Compare(compare::Options),
    /// Run saved traces against a fresh target
    Replay(replay::Options),
    /// Write a campaign's reports again
    Report(report::Options),
    /// Check recorded events against a spec, with no API
    Check(check::Options),
    /// Merge campaigns into one graph, corpus and list of findings
    Merge(merge::Options),
    /// Manage a corpus
    #[command(subcommand)]
    Corpus(CorpusCommand),
    /// Restore or discard the database snapshot that a killed run left
    #[command(subcommand)]
    Snapshot(leftover_snapshot::Options),
    /// Print a generated request for each operation of an OpenAPI document. Sends nothing
    Sample(sample::Options),
    /// Run the TLC server
    Serve(serve::Options),
    /// Manage the TLC jar
    #[command(subcommand)]
    Tlc(tlc::Options),
    /// Print the JSON Schema of tlafuzz.toml, for editors
    #[command(after_help = "Example:
  tlafuzz schema > tlafuzz.schema.json")]
    Schema,
    /// Print completions for a shell
    #[command(after_help = "Example:
  source <(tlafuzz completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum CorpusCommand {
    /// Keep a small set of traces with the same coverage, and every reproducer
    #[command(after_help = "Examples:\n  tlafuzz corpus minimize corpus\n  tlafuzz corpus minimize night --out corpus")]
    Minimize(Box<corpus_minimize::Options>),
    /// Rename an action in traces and waivers, and keep the ids of its findings
    #[command(after_help = "Example, once the config has the new name:\n  tlafuzz corpus rename Pay Settle corpus")]
    Rename(corpus_rename::Options),
}

/// Runs the `tlafuzz` command line on this process's arguments.
pub fn main() -> Exit {
    let filter = tracing_subscriber::EnvFilter::try_from_env("TLAFUZZ_LOG").unwrap_or_else(|_| "tlafuzz=warn".into());
    let _ = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .without_time()
        // Reporting that the terminal has closed would panic.
        .log_internal_errors(false)
        .with_writer(std::io::stderr)
        .try_init();
    run(Cli::parse().command).unwrap_or_else(show_error)
}

fn run(command: Command) -> Result<Exit> {
    match command {
        Command::Demo(args) => demo::run(args),
        Command::Init(args) => init::run(&args),
        Command::Learn(args) => learn::run(&args),
        Command::Doctor(args) => doctor::run(&args),
        Command::Fuzz(args) => fuzz::run(&args),
        Command::Explore(args) => explore::run(&args),
        Command::Compare(args) => compare::run(&args),
        Command::Replay(args) => replay::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Merge(args) => merge::run(&args),
        Command::Corpus(CorpusCommand::Minimize(args)) => corpus_minimize::run(&args),
        Command::Corpus(CorpusCommand::Rename(args)) => corpus_rename::run(&args),
        Command::Snapshot(args) => leftover_snapshot::run(&args),
        Command::Sample(args) => sample::run(&args),
        Command::Serve(args) => serve::run(&args),
        Command::Tlc(args) => tlc::run(&args),
        Command::Schema => {
            let (mut schema, laws) = (schema(), Vec::from_iter(LAWS.iter().map(|law| law.info().name)));
            schema["definitions"]["LawSwitch"]["anyOf"][1]["items"]["enum"] = laws.clone().into();
            schema["definitions"]["LawSwitch"]["anyOf"][2]["propertyNames"]["enum"] = laws.into();
            say(format!("{schema:#}"));
            Ok(Exit::Clean)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tlafuzz", &mut script);
            say(String::from_utf8_lossy(&script));
            Ok(Exit::Clean)
        }
    }
}
