//! A temporary folder in which the binary runs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use super::Server;

/// Only a hung run takes this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

pub struct Project {
    folder: TempDir,
    env: Vec<(String, String)>,
}

impl Project {
    /// For a service with this document and a reset, whose users are ann and dean.
    pub fn of_two_users(server: &Server, document: &str) -> Self {
        let project = Self::empty();
        project.write("api.yaml", document);
        let target =
            format!("base_url = '{}'\nopenapi = 'api.yaml'\nreset = {{ request = 'POST /reset' }}", server.url);
        let actors = "ann.headers.X-Key = 'key-of-ann-41f7'\ndean.headers.X-Key = 'key-of-dean-9c2e'";
        project.write("tlafuzz.toml", &format!("[target]\n{target}\n[actors]\n{actors}"));
        project
    }

    /// The folder's name has a space and an accent, as users' folders do.
    pub fn empty() -> Self {
        let folder = tempfile::Builder::new().prefix("projet é ").tempdir().unwrap();
        std::fs::create_dir(folder.path().join("tmp")).unwrap();
        Self { folder, env: Vec::new() }
    }

    /// A copy of a folder under specs/.
    pub fn example(name: &str) -> Self {
        let project = Self::empty();
        for entry in std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("specs").join(name)).unwrap() {
            let entry = entry.unwrap();
            if entry.path().is_file() {
                std::fs::copy(entry.path(), project.path(entry.file_name())).unwrap();
            }
        }
        project
    }

    /// Writes Toy.tla around `body`, and Toy.cfg with `cfg` after INIT and NEXT.
    pub fn with_spec(self, body: &str, cfg: &str) -> Self {
        self.write("Toy.tla", &format!("---- MODULE Toy ----\nEXTENDS Integers, TLC\n{body}\n====\n"));
        self.write("Toy.cfg", &format!("INIT Init\nNEXT Next\n{cfg}\n"));
        self
    }

    /// Writes tlafuzz.toml, whose model is Toy.tla on the embedded engine.
    pub fn with_config(self, config: &str) -> Self {
        self.write("tlafuzz.toml", &format!("{config}\n[model]\nspec = 'Toy.tla'\nengine = 'embedded'\n"));
        self
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Replaces the first `from` in a file, which must have one.
    pub fn edited(self, name: &str, from: &str, to: &str) -> Self {
        let text = self.read(name);
        assert!(text.contains(from), "{name} has no `{from}`");
        self.write(name, &text.replacen(from, to, 1));
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).with_file_name("")).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    /// The binary with these arguments, which are split as a shell would.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tlafuzz"));
        command.args(shlex::split(args).unwrap()).current_dir(self.folder.path());
        command.env("NO_COLOR", "1").env("TMPDIR", self.path("tmp")).env("XDG_STATE_HOME", self.path("state"));
        command.env("TLAFUZZ_CACHE", env!("CARGO_TARGET_TMPDIR")).envs(self.env.iter().cloned());
        command
    }

    pub fn run(&self, args: &str) -> Ran {
        Self::finish(self.command(args))
    }

    /// Runs the script of a finding in out/, where Python has no packages.
    pub fn script(&self, finding: &Value, env: &[(&str, &str)]) -> Ran {
        let mut python = Command::new("python3");
        python.args(["-I", "-S"]).arg(self.path("out").join(finding["script"].as_str().unwrap()));
        python.envs(env.iter().copied());
        Self::finish(python)
    }

    fn finish(command: Command) -> Ran {
        let output = assert_cmd::Command::from_std(command).timeout(PATIENCE).output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Ran { code: output.status.code(), output: format!("{stdout}{stderr}"), summary: Value::Null }
    }

    /// Runs a command that takes `--out` into a fresh out/, and reads its summary.
    pub fn campaign(&self, args: &str) -> Ran {
        std::fs::remove_dir_all(self.path("out")).ok();
        let ran = self.run(&format!("{args} --out out"));
        let summary = std::fs::read(self.path("out/summary.json")).map(|bytes| serde_json::from_slice(&bytes).unwrap());
        Ran { summary: summary.unwrap_or_default(), ..ran }
    }

    /// `fuzz` with seed 1.
    pub fn fuzz(&self, args: &str) -> Ran {
        self.campaign(&format!("fuzz --seed 1 {args}"))
    }
}

/// A finished run.
pub struct Ran {
    pub code: Option<i32>,
    /// Standard output, then standard error.
    pub output: String,
    /// Null if there is none.
    pub summary: Value,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.output);
        self
    }

    /// How often the output has this text, however its lines were wrapped.
    pub fn mentions(&self, text: &str) -> usize {
        let squeezed = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '│', "");
        squeezed(&self.output).matches(&squeezed(text)).count()
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.mentions(text) > 0, "`{text}` is not in:\n{}", self.output);
        self
    }

    #[track_caller]
    pub fn findings(&self) -> &[Value] {
        self.summary["findings"].as_array().unwrap_or_else(|| panic!("no summary:\n{}", self.output))
    }

    /// Exit 0, with no finding of any severity.
    #[track_caller]
    #[allow(clippy::wrong_self_convention, reason = "assertions chain, and read as a sentence")]
    pub fn is_clean(self) -> Self {
        assert!(self.findings().is_empty(), "{}", self.output);
        self.exits(0)
    }

    /// Exit 1, with findings of this kind in this action and no others.
    #[track_caller]
    pub fn finds_only(self, kind: &str, action: &str) -> Self {
        let is_it = |finding: &Value| finding["kind"] == kind && finding["action"] == action;
        assert!(!self.findings().is_empty() && self.findings().iter().all(is_it), "{}", self.output);
        self.exits(1)
    }

    /// A number in the summary, by JSON pointer.
    #[track_caller]
    pub fn count(&self, pointer: &str) -> u64 {
        self.summary
            .pointer(pointer)
            .and_then(Value::as_u64)
            .unwrap_or_else(|| panic!("no {pointer}:\n{}", self.output))
    }
}
