//! `tlafuzz sample`.

use base::error::{Exit, Result};
use rand::SeedableRng;
use serde_json::json;

use super::shared_options::RecordingOptions;
use crate::api::DataStyle;
use crate::openapi::{Document, Operation};
use crate::report::{say, terminal};
use crate::trace::{Fields, Json, Rng, hash_of};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  tlafuzz sample --openapi api.yaml --include /orders --exclude DELETE")]
pub struct Options {
    /// The OpenAPI document or a HAR file: a file or a URL
    #[arg(long, short = 'o', value_name = "FILE")]
    openapi: String,
    #[command(flatten)]
    recording: RecordingOptions,
    /// The random seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Keep only these operations: a /path, a METHOD, both, an id or a tag. `*` matches anything
    #[arg(long, value_name = "FILTER")]
    include: Vec<String>,
    /// Leave these operations out
    #[arg(long, value_name = "FILTER")]
    exclude: Vec<String>,
}

pub fn run(options: &Options) -> Result<Exit> {
    let mut document = options.recording.loader(None).load(&options.openapi)?.document;
    document.warnings.iter().for_each(|warning| terminal::warn(warning));
    document.retain(&options.include, &options.exclude)?;
    for operation in &document.operations {
        // A stream for each operation, so that filters do not change the others' requests.
        let mut rng = Rng::seed_from_u64(hash_of((options.seed, &operation.name)));
        say(line(&document, operation, &mut rng).to_string());
    }
    Ok(Exit::Clean)
}

fn line(document: &Document, operation: &Operation, rng: &mut Rng) -> Json {
    let input = document.generate(operation, DataStyle::Typical, rng);
    let wire = document.encode(operation, &input);
    let headers: Fields = wire.headers.into_iter().map(|(name, value)| (name, value.into())).collect();
    let is_json = input.media.as_ref().is_none_or(|media| media.contains("json"));
    json!({
        "operation": operation.name,
        "method": operation.method.as_str(),
        "path": wire.target.split('?').next(),
        "template": operation.path,
        "url": format!("{}{}", operation.base_path, wire.target),
        "query": input.query,
        "headers": headers,
        "content_type": headers.get("content-type"),
        "body": if is_json { input.body } else { String::from_utf8_lossy(&wire.body).into() },
    })
}
