//! The pages that teach, followed as a reader would follow them.
//!
//! A block is about the file that the text last named: `toml` is added to it, `markdown` is found in it, and a `diff`
//! changes it. In a `console` block,
//! each `$` line is run. It must exit as its comment says, or with 0, and print the lines below it in their order.

use std::net::{TcpListener, TcpStream};

use regex::Regex;
use serde_json::json;

use crate::support::{Background, Project, Response, Server};

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");
const MODELLING: &str = include_str!("../../docs/modelling.md");

struct Block<'a> {
    /// The page up to this block.
    before: &'a str,
    language: &'a str,
    text: &'a str,
}

impl Block<'_> {
    fn file_name(&self) -> &str {
        let names = Regex::new(r"`[\w/]+\.(toml|md|tla)`").unwrap();
        let last = names.find_iter(self.before).last();
        last.unwrap_or_else(|| panic!("no file is named for:\n{}", self.text)).as_str().trim_matches('`')
    }
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let fences = Regex::new(r"(?msR)^```(\w*)\r?\n(.*?)^```$").unwrap();
    let blocks = fences.captures_iter(page).map(|found| {
        let (_, [language, text]) = found.extract();
        Block { before: &page[..found.get_match().start()], language, text }
    });
    blocks.collect()
}

/// Any run of spaces matches any other, and `…` matches anything.
fn pattern(quoted: &str) -> Regex {
    let words: Vec<_> = quoted.split_whitespace().map(regex::escape).collect();
    Regex::new(&format!(r"^\s*{}\s*$", words.join(" +").replace('…', ".*"))).unwrap()
}

struct Reader {
    shop: Option<Background>,
    project: Project,
    port: u16,
    exits: Vec<i32>,
}

impl Reader {
    fn follow(&mut self, block: &Block) {
        let text = block.text.replace("8080", &self.port.to_string());
        if block.language == "console" {
            return format!("\n{text}").split("\n$ ").skip(1).for_each(|entry| self.enter(entry));
        }
        let name = block.file_name();
        let so_far = std::fs::read_to_string(self.project.path(name)).unwrap_or_default();
        let side = |other: char| {
            text.lines().filter(|it| !it.starts_with(other)).map(|it| format!("{}\n", &it[1..])).collect::<String>()
        };
        match block.language {
            "markdown" => text
                .lines()
                .for_each(|it| assert!(so_far.lines().any(|line| pattern(it).is_match(line)), "{it}\n{so_far}")),
            "diff" => {
                assert!(so_far.contains(&side('+')), "{so_far}");
                self.project.write(name, &so_far.replace(&side('+'), &side('-')));
            }
            _ => self.project.write(name, &(so_far + &text)),
        }
    }

    /// `entry` is a command, and then what the page quotes of its output.
    fn enter(&mut self, entry: &str) {
        let mut lines = entry.lines();
        let command = lines.next().unwrap();
        let (command, code) = command.split_once("# exits ").unwrap_or((command, "0"));
        let args = command.strip_prefix("tlafuzz ").expect("the reader has only tlafuzz");
        if args.contains("--serve") {
            return self.restart_shop(args);
        }
        let code = code.parse().unwrap();
        let output = self.project.run(args).exits(code).output;
        let mut printed = output.lines();
        for quoted in lines.filter(|line| !line.is_empty()) {
            let pattern = pattern(quoted);
            assert!(printed.any(|line| pattern.is_match(line)), "`{command}` did not print\n{quoted}\nin:\n{output}");
        }
        self.exits.push(code);
    }

    fn restart_shop(&mut self, args: &str) {
        drop(self.shop.take());
        let shop = self.shop.insert(Background::start(&self.project, args));
        shop.until("an open port", |_| TcpStream::connect(("127.0.0.1", self.port)).ok());
    }
}

#[test]
fn the_tutorial_works_as_written() {
    // The page promises that the binary is enough, so no jar may be found.
    let project = Project::empty().with_env("TLA2TOOLS_JAR", "").with_env("TLAFUZZ_CACHE", "cache");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut reader = Reader { shop: None, project, port, exits: Vec::new() };
    blocks(TUTORIAL).iter().for_each(|block| reader.follow(block));

    assert_eq!(reader.exits.len(), TUTORIAL.matches("$ tlafuzz").count() - TUTORIAL.matches("--serve").count());
    assert!(reader.exits.contains(&0) && reader.exits.contains(&1));
    assert!(reader.project.read("explored/report.html").contains("listOrders"));
}

#[test]
fn the_pieces_of_the_modelling_page_make_one_project() {
    let pieces = |language: &str| -> String {
        blocks(MODELLING).iter().filter(|block| block.language == language).map(|block| block.text).collect()
    };
    let project = Project::empty();
    project.write("Jobs.tla", &format!("---- MODULE Jobs ----\n{}====\n", pieces("tla")));
    project.write("Jobs.cfg", &format!("INIT Init\nNEXT Next\n{}", pieces("cfg")));
    project.write(
        "tlafuzz.toml",
        &format!("[target]\nstart = 'true'\nbase_url = 'http://127.0.0.1:{{{{ port }}}}'\n{}", pieces("toml")),
    );
    for engine in ["embedded", "tlc"] {
        let ran = project.run(&format!("doctor --offline --engine {engine}")).exits(0).says("the config has 7 actions");
        assert_eq!(ran.mentions("warning"), 0, "{}", ran.output);
    }
}

#[test]
fn the_lists_of_the_modelling_page_hold_on_a_service_that_is_never_wiped() {
    let of = |language: &str, words: &[&str]| -> String {
        let is_wanted = |block: &&Block| block.language == language && words.iter().any(|it| block.text.contains(it));
        blocks(MODELLING).iter().filter(is_wanted).map(|block| block.text).collect()
    };
    for ignores_offset in [false, true] {
        let mut jobs = vec![json!({"id": 0, "title": "old"})];
        let server = Server::start(move |request| {
            if request.line == "POST /jobs" {
                jobs.push(json!({"id": jobs.len(), "title": request.json()["title"]}));
                return Response::json(201, jobs[jobs.len() - 1].clone());
            }
            let Some((_, query)) = request.line.split_once("?title=") else {
                return Response::json(200, json!({"items": jobs}));
            };
            let own = jobs.iter().filter(|job| query.starts_with(job["title"].as_str().unwrap()));
            let skipped = usize::from(query.ends_with("offset=1") && !ignores_offset);
            Response::json(200, json!({"items": Vec::from_iter(own.skip(skipped).take(1))}))
        });
        let project = Project::empty().with_config(&format!(
            "[target]\nbase_url = '{}'\nreset = 'namespace'\n{}",
            server.url,
            of("toml", &["actions.Submit", "Listed"])
        ));
        let spec = of("tla", &["Init ==", "Listed"]) + "Next == List \\/ \\E j \\in Jobs : Submit(j)";
        let ran =
            project.with_spec(&spec.replace("EXTENDS Naturals", ""), "CONSTANT Jobs = {j1, j2}").fuzz("--iterations 4");
        let ran = if ignores_offset { ran.finds_only("observation_mismatch", "Pages") } else { ran.is_clean() };
        assert!(ran.count("/actions/List/ok") > 0 && ran.count("/actions/Pages/ok") > 0);
    }
}
