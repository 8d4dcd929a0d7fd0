//! The programs that people read the reports with. scripts/tools.sh installs them.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// Prints the labels that Mermaid's parser finds. Its sanitiser wants a window, and leaves text alone in so bare a one.
const PARSE_MERMAID: &str = "
    const read = (place) => require('fs').readFileSync(process.argv[place], 'utf8');
    globalThis.window = {document: {nodeType: 9, createElement: () => ({})}, Element: class {}, addEventListener() {}};
    require('vm').runInThisContext(read(1));
    mermaid.parse(read(2)).then(() => mermaid.mermaidAPI.getDiagramFromText(read(2))).then(({db}) =>
        console.log(JSON.stringify([[...db.getVertices().values()], db.getEdges()].map((all) => all.map((it) => it.text)))));";

fn installed(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools/readers").join(name);
    assert!(path.exists(), "{name} is missing: run the tests with scripts/test");
    path
}

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}", &complaint[complaint.len().saturating_sub(2_000)..]);
    String::from_utf8(output.stdout).unwrap()
}

/// Every line of text that Graphviz draws.
pub fn graphviz_texts(path: &Path) -> Vec<String> {
    fn texts(value: &Value) -> Vec<String> {
        match value {
            Value::Object(drawing) if value["op"] == "T" => vec![drawing["text"].as_str().unwrap().to_owned()],
            Value::Object(fields) => fields.values().flat_map(texts).collect(),
            Value::Array(items) => items.iter().flat_map(texts).collect(),
            _ => Vec::new(),
        }
    }
    texts(&serde_json::from_str(&output_of(Command::new("dot").arg("-Tjson").arg(path))).unwrap())
}

/// The labels of the nodes and of the edges, which may hold no markup but entities.
pub fn mermaid_labels(path: &Path) -> [Vec<String>; 2] {
    let printed =
        output_of(Command::new("node").args(["-e", PARSE_MERMAID]).arg(installed("mermaid.min.js")).arg(path));
    let entity = regex::Regex::new("ﬂ°°([0-9]+)¶ß").unwrap();
    let shown = |label: &String| {
        assert!(!label.contains(['<', '&', '`', '*', '_', '[', '$', ':']) || label.starts_with("Cut to"), "{label}");
        let character = |found: &regex::Captures| char::from_u32(found[1].parse().unwrap()).unwrap().to_string();
        entity.replace_all(label, character).into_owned()
    };
    serde_json::from_str::<[Vec<String>; 2]>(&printed).unwrap().map(|labels| labels.iter().map(shown).collect())
}

/// The kind of diagram that Mermaid's parser takes a file for.
pub fn mermaid_kind(path: &Path) -> String {
    let script = PARSE_MERMAID.split_once("mermaid.parse").unwrap().0.to_owned()
        + "mermaid.parse(read(2)).then((it) => console.log(it.diagramType));";
    output_of(Command::new("node").args(["-e", &script]).arg(installed("mermaid.min.js")).arg(path))
}

/// The value of an XPath in a file that is valid by Jenkins's schema.
pub fn junit(path: &Path, xpath: &str) -> String {
    output_of(
        Command::new("xmllint").args(["--nonet", "--noout", "--schema"]).arg(installed("jenkins-junit.xsd")).arg(path),
    );
    output_of(Command::new("xmllint").args(["--nonet", "--xpath", xpath]).arg(path)).trim_end().to_owned()
}

/// The one run of a log that is valid by the schema of SARIF 2.1.0.
pub fn sarif(path: &Path) -> Value {
    let [schema, log] = [&installed("sarif-2.1.0-rtm.5.json"), path].map(|path| std::fs::read_to_string(path).unwrap());
    // The published pattern for a language tag has a stray bracket, which a strict validator refuses.
    let [schema, log] = [schema.replace("{2}]?$", "{2}$"), log].map(|text| text.parse::<Value>().unwrap());
    let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
    assert_eq!(Vec::from_iter(validator.iter_errors(&log).map(|error| error.to_string())), [""; 0]);
    log["runs"][0].clone()
}
