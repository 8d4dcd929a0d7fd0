//! The manual against the binary, and the help that the binary gives.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::Project;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let files = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs", "specs"]
        .map(|name| walkdir::WalkDir::new(root().join(name)));
    let files = files.into_iter().flatten().map(|entry| entry.unwrap().into_path());
    let pages = files.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn matches(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// Each command that has no commands of its own, with its help.
fn helps(project: &Project, command: &str) -> Vec<(String, String)> {
    let help = project.run(&format!("{command} --help")).exits(0).output;
    let Some((_, list)) = help.split_once("\nCommands:\n") else { return vec![(command.trim().to_owned(), help)] };
    let names = matches(r"(?m)^  (\w+)", list.split("\n\n").next().unwrap());
    names.iter().filter(|name| *name != "help").flat_map(|name| helps(project, &format!("{command} {name}"))).collect()
}

#[test]
fn the_command_reference_and_the_help_agree() {
    let reference = std::fs::read_to_string(root().join("docs/commands.md")).unwrap();
    let (helps, flag) = (helps(&Project::empty(), ""), r"[ `](--[a-z][a-z-]+)");
    let known: Vec<_> = helps.iter().flat_map(|(_, help)| matches(flag, help)).collect();
    assert!(helps.len() > 10);
    for (command, help) in &helps {
        assert!(reference.contains(&format!("`{command}")), "{command} is not in the reference");
        assert!(help.contains("Example"), "the help of {command} has no example");
    }
    let documented = matches(flag, &reference);
    assert_eq!(known.iter().find(|flag| !documented.contains(flag)), None, "not in the reference");
    assert_eq!(documented.iter().find(|flag| !known.contains(flag) && *flag != "--version"), None, "no such flag");
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let anchor = |title: &String| title.to_lowercase().replace(' ', "-").replace(['`', '/', '.', '[', ']', ','], "");
    for (page, text) in pages() {
        for link in matches(r"\]\(([^):]+)\)", &text) {
            let (file, heading) = link.split_once('#').unwrap_or((&link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name("").join(file) };
            let anchors = || matches(r"(?m)^#+ (.+)", &std::fs::read_to_string(&file).unwrap());
            let leads = file.exists() && (heading.is_empty() || anchors().iter().any(|it| anchor(it) == heading));
            assert!(leads, "{}: {link}", page.display());
        }
    }
}

#[test]
fn completions_and_the_schema_are_printed() {
    let project = Project::empty();
    for shell in ["bash", "zsh", "fish"] {
        project.run(&format!("completions {shell}")).exits(0).says("max-requests");
    }
    let schema = serde_json::from_str(&project.run("schema").exits(0).output).unwrap();
    assert!(jsonschema::meta::is_valid(&schema) && schema["properties"]["target"].is_object());
    let switches = |laws| jsonschema::is_valid(&schema["definitions"]["LawSwitch"], &laws);
    assert!(switches(serde_json::json!(["pages"])) && !switches(serde_json::json!({"paging": false})));
}

#[test]
fn no_color_wins_over_a_terminal_that_has_colours() {
    let project = Project::empty().with_env("CLICOLOR_FORCE", "1").with_env("FORCE_COLOR", "1");
    for args in ["--help", "demo --engine embedded --bugs none --iterations 1"] {
        let is_coloured = |no_color: Option<_>| {
            let output = project.command(args).env_remove("NO_COLOR").envs(no_color).output().unwrap();
            [output.stdout, output.stderr].concat().contains(&0x1b)
        };
        assert!(is_coloured(None) && !is_coloured(Some(("NO_COLOR", "1"))), "{args}");
    }
}
