//! The packaged source has all that it needs to build.

use std::path::Path;
use std::process::Command;

use regex::Regex;

#[test]
fn each_package_holds_the_files_that_it_embeds() {
    let embed = Regex::new(r#"include_(?:str|bytes)!\("([^"]+)"\)"#).unwrap();
    let mut checked = 0;
    for folder in [".", "crates/base", "crates/tla"].map(|it| Path::new(env!("CARGO_MANIFEST_DIR")).join(it)) {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["package", "--list", "--allow-dirty", "--package"]);
        let manifest = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap().parse::<toml::Table>().unwrap();
        let output = cargo.arg(manifest["package"]["name"].as_str().unwrap()).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        // Cargo generates a few of the files that it lists.
        let listed = String::from_utf8(output.stdout).unwrap();
        let files = Vec::from_iter(listed.lines().filter_map(|it| folder.join(it).canonicalize().ok()));

        for source in files.iter().filter(|it| it.extension().is_some_and(|it| it == "rs")) {
            for found in embed.captures_iter(&std::fs::read_to_string(source).unwrap()) {
                let embedded = source.with_file_name(&found[1]).canonicalize().unwrap();
                assert!(files.contains(&embedded), "{source:?} embeds {embedded:?}, which its package lacks");
                checked += 1;
            }
        }
    }
    assert!(checked > 0);
}
