//! The statements of ARCHITECTURE.md about imports, held against the source.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The rows of the layout table, each with its modules.
fn layers() -> Vec<Vec<String>> {
    let page = fs::read_to_string(Path::new(ROOT).join("ARCHITECTURE.md")).unwrap();
    let module = Regex::new(r"`src/(\w+)(?:/|\.rs)`").unwrap();
    let rows = page.lines().filter(|line| line.starts_with("| `src/"));
    rows.map(|row| module.captures_iter(row).map(|it| it[1].to_owned()).collect()).collect()
}

/// Each file of a module, without its tests.
fn sources(module: &str) -> Vec<(String, String)> {
    let folder = Path::new(ROOT).join("src").join(module);
    let start = if folder.is_dir() { folder } else { folder.with_extension("rs") };
    let paths = walkdir::WalkDir::new(start).into_iter().map(|entry| entry.unwrap().into_path());
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "rs"));
    let read = |path: &Path| {
        let text = fs::read_to_string(path).unwrap();
        (
            path.strip_prefix(ROOT).unwrap().display().to_string(),
            text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned(),
        )
    };
    paths.map(|path| read(&path)).filter(|(path, _)| !path.contains("/tests") && !path.contains("/testing")).collect()
}

#[test]
fn imports_point_up_the_layout_table() {
    let (layers, import) = (layers(), Regex::new(r"\bcrate::([a-z_]+)").unwrap());
    let mut wrong = BTreeSet::new();
    for (place, layer) in layers.iter().enumerate() {
        let allowed = layers[..=place].concat();
        for (path, text) in layer.iter().flat_map(|module| sources(module)) {
            let imports = import.captures_iter(&text).map(|it| it[1].to_owned());
            wrong.extend(imports.filter(|it| !allowed.contains(it)).map(|it| format!("{path} imports {it}")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");

    let lib = fs::read_to_string(Path::new(ROOT).join("src/lib.rs")).unwrap();
    let declared = lib.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    let listed = layers.concat();
    assert_eq!(
        BTreeSet::from_iter(declared.filter(|it| *it != "testing")),
        listed.iter().map(String::as_str).collect()
    );
}

#[test]
fn the_search_triage_and_results_know_no_http() {
    let http = Regex::new(r"drivers::http|crate::(openapi|laws)|reqwest|hyper|ApiMap|HttpCall|AsHttp").unwrap();
    for (path, text) in ["run", "findings", "triage", "results", "search"].into_iter().flat_map(sources) {
        assert_eq!(http.find(&text).map(|it| it.as_str()), None, "in {path}");
    }
}
