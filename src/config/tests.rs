//! The JSON Schema, and every config that the project shows, against the parser.

use std::path::Path;

use super::load::{Config, schema};

#[test]
fn the_schema_refuses_what_the_parser_does() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    for text in
        ["wrong = 1", "target.ready.wrong = 1", "actions.A.timeout = 5", "model.engine = 'wrong'", "target.start = 1"]
    {
        assert!(!validator.is_valid(&toml::from_str(text).unwrap()), "{text}");
        assert!(Config::parse(Path::new("tlafuzz.toml"), text.to_owned()).is_err(), "{text}");
    }
}

/// Each config file, and each TOML block of a page.
fn shown_configs() -> Vec<(std::path::PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = ["README.md", "docs", "specs", "benches"].map(|name| walkdir::WalkDir::new(root.join(name)));
    let configs_in = |path: std::path::PathBuf| {
        let text = || std::fs::read_to_string(&path).unwrap();
        let block = |rest: &str| rest.split("```").next().unwrap().to_owned();
        let configs = match path.extension().and_then(|ending| ending.to_str()) {
            Some("toml") if !path.ends_with("Cargo.toml") => vec![text()],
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
    assert!(configs.len() > 6);
    for (path, text) in configs {
        let fit = validator.validate(&toml::from_str(&text).unwrap()).map_err(|misfit| misfit.to_string());
        assert_eq!(fit, Ok(()), "{}:\n{text}", path.display());
        assert_eq!(Config::parse(&path, text.clone()).err().map(|error| error.to_string()), None, "{text}");
    }
}
