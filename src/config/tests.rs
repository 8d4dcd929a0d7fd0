//! The JSON Schema, and every config that the project shows, against the parser.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::detect::DetectSettings;
use super::explore::ExploreSettings;
use super::fuzz::SearchSettings;
use super::load::{Config, SCHEMA};
use super::raw;

fn schema() -> Value {
    serde_json::from_str(SCHEMA).unwrap()
}

/// The names that the parser offers when it refuses `text`.
fn offered(text: &str) -> BTreeSet<String> {
    let cause = toml::from_str::<raw::Config>(text).err().unwrap();
    cause.message().split('`').skip(3).step_by(2).map(str::to_owned).collect()
}

#[test]
fn the_schema_has_exactly_the_parsers_keys() {
    let schema = schema();
    let tables = [
        ("", "wrong = 1"),
        ("/properties/target/properties/checkpoint", "target.checkpoint.wrong = 1"),
        ("/properties/explore/properties/depth_limits", "explore.depth_limits.wrong = 1"),
        ("/definitions/requestTable", "target.ready.wrong = 1"),
        ("/definitions/prepare", "target.prepare = [{ wrong = 1 }]"),
        ("/definitions/reset", "target.reset.wrong = 1"),
        ("/definitions/hookTable", "target.checkpoint.create.wrong = 1"),
        ("/definitions/action", "actions.A.wrong = 1"),
        ("/definitions/poll", "actions.A.poll.wrong = 1"),
        ("/definitions/actor", "actors.a.wrong = 1"),
        ("/definitions/actor/properties/api_key", "actors.a.api_key.wrong = 1"),
        ("/definitions/actor/properties/oauth2", "actors.a.oauth2.wrong = 1"),
        ("/definitions/waiver", "waive = [{ wrong = 1 }]"),
    ];
    let top = ["target", "model", "fuzz", "explore", "detect", "signature"];
    let top = top.map(|name| (format!("/properties/{name}"), format!("{name}.wrong = 1")));
    assert_eq!(SCHEMA.matches(r#""additionalProperties": false"#).count(), tables.len() + top.len());
    for (pointer, text) in tables.into_iter().chain(top.iter().map(|(pointer, text)| (&**pointer, &**text))) {
        let keys = schema.pointer(pointer).unwrap()["properties"].as_object().unwrap().keys().cloned();
        assert_eq!(keys.collect::<BTreeSet<_>>(), offered(text), "{pointer}");
    }
    for (pointer, text) in [
        ("/definitions/waiver/properties/kind", "waive = [{ kind = 'wrong' }]"),
        ("/properties/model/properties/engine", "model.engine = 'wrong'"),
        ("/properties/explore/properties/strategy", "explore.strategy = 'wrong'"),
    ] {
        let names: BTreeSet<String> = serde_json::from_value(schema.pointer(pointer).unwrap()["enum"].clone()).unwrap();
        assert_eq!(names, offered(text), "{pointer}");
    }
}

#[test]
fn the_schema_has_the_parsers_defaults() {
    fn defaults(schema: &Value) -> Value {
        let Some(keys) = schema["properties"].as_object() else { return schema["default"].clone() };
        keys.iter().map(|(key, schema)| (key.clone(), defaults(schema))).collect()
    }
    let stated = defaults(&schema());
    assert_eq!(stated["fuzz"], json!(SearchSettings::default()));
    assert_eq!(stated["explore"], json!(ExploreSettings::default()));
    assert_eq!(stated["detect"], json!(DetectSettings::default()));
}

/// Each config file, and each TOML block of a page.
fn shown_configs() -> Vec<(std::path::PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = ["README.md", "docs", "specs", "benches"].map(|name| walkdir::WalkDir::new(root.join(name)));
    let configs_in = |path: std::path::PathBuf| {
        let text = || std::fs::read_to_string(&path).unwrap();
        let block = |rest: &str| rest.split("```").next().unwrap().to_owned();
        let configs = match path.extension().and_then(|ending| ending.to_str()) {
            Some("toml") => vec![text()],
            // These pages build up one config.
            Some("md") if path.ends_with("tutorial.md") || path.ends_with("modelling.md") => {
                vec![text().split("```toml\n").skip(1).map(block).collect()]
            }
            Some("md") => text().split("```toml\n").skip(1).map(block).collect(),
            _ => Vec::new(),
        };
        configs.into_iter().map(move |config| (path.clone(), config))
    };
    files.into_iter().flatten().flat_map(|entry| configs_in(entry.unwrap().into_path())).collect()
}

#[test]
fn every_config_shown_loads_and_fits_the_schema() {
    let (validator, configs) = (jsonschema::validator_for(&schema()).unwrap(), shown_configs());
    assert!(configs.len() > 12);
    for (path, text) in configs {
        let fit = validator.validate(&toml::from_str(&text).unwrap()).map_err(|misfit| misfit.to_string());
        assert_eq!(fit, Ok(()), "{}:\n{text}", path.display());
        assert_eq!(Config::parse(&path, text.clone()).err().map(|error| error.to_string()), None, "{text}");
    }
    assert!(!validator.is_valid(&json!({"actions": {"A": {"timeout": 5}}})));
}
