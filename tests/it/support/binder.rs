//! The binder, an application of folders and notes that the binary starts, on PostgreSQL or SQLite.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::LazyLock;

use rusqlite::Connection;
use rusqlite::types::Value;
use serde::Deserialize;

use super::postgres::{Postgres, psql};
use super::{Project, Ran};

pub const EXPLORE: &str = "explore --seed 1 --max-depth 3";

static PYTHON: LazyLock<&str> = LazyLock::new(|| {
    let has_driver = |python: &&str| {
        Command::new(python).args(["-c", "import psycopg2"]).output().is_ok_and(|output| output.status.success())
    };
    ["/usr/bin/python3", "python3"].into_iter().find(has_driver).expect("psycopg2, which scripts/test installs")
});

/// The last folder is deleted, so that the next id, 3, cannot be worked out from the rows.
fn schema(key: &str) -> String {
    format!(
        "CREATE TABLE folders (id {key});
        CREATE TABLE notes (id {key}, folder integer NOT NULL REFERENCES folders, pinned boolean NOT NULL DEFAULT FALSE);
        INSERT INTO folders DEFAULT VALUES; INSERT INTO folders DEFAULT VALUES; DELETE FROM folders WHERE id = 2;
        INSERT INTO notes (folder) VALUES (1);"
    )
}

pub struct Binder {
    pub project: Project,
    pub postgres: Option<Postgres>,
}

/// A request that the application served.
#[derive(Deserialize)]
pub struct Entry {
    pub line: String,
    /// All its rows.
    pub before: String,
    pub body: serde_json::Value,
}

impl Binder {
    /// Reset by snapshots, which `role` takes. `more` follows the application's own schema.
    pub fn on_postgres(role: &str, more: &str) -> Self {
        let postgres = Postgres::with(&(schema("serial PRIMARY KEY") + more));
        let project = Project::empty().with_env("DATABASE", &postgres.url("owner"));
        let reset = format!("reset.postgres = '{}'", postgres.url(role));
        Self { project, postgres: Some(postgres) }.with(&reset)
    }

    /// In binder.db, and reset by snapshots.
    pub fn on_sqlite(pragmas: &str) -> Self {
        let project = Project::empty().with_env("DATABASE", "binder.db");
        let sql = format!("{pragmas}; {}", schema("INTEGER PRIMARY KEY AUTOINCREMENT"));
        Connection::open(project.path("binder.db")).unwrap().execute_batch(&sql).unwrap();
        Self { project, postgres: None }.with("reset.sqlite = 'binder.db'")
    }

    /// Writes the config anew. `rest` starts inside `[target]`.
    pub fn with(self, rest: &str) -> Self {
        self.project.write("binder.py", include_str!("binder.py"));
        self.project.write("binder.yaml", include_str!("binder.yaml"));
        let start = format!("start = ['{}', 'binder.py', '{{{{ port }}}}']", *PYTHON);
        let target = "base_url = 'http://127.0.0.1:{{ port }}'\nopenapi = 'binder.yaml'\nsetup = ['POST /begin']";
        // That detector replays traces from a reset, which would blur the count of resets.
        let tables = "[explore]\nworkers = 1\n[detect]\ninconsistent_state = false";
        self.project.write("tlafuzz.toml", &format!("[target]\n{start}\n{target}\n{rest}\n{tables}"));
        self
    }

    pub fn with_env(self, name: &str, value: &str) -> Self {
        Self { project: self.project.with_env(name, value), ..self }
    }

    /// Changes the database as its user would.
    pub fn execute(&self, sql: &str) {
        match &self.postgres {
            Some(postgres) => drop(psql(&postgres.url("owner"), sql)),
            None => Connection::open(self.project.path("binder.db")).unwrap().execute_batch(sql).unwrap(),
        }
    }

    /// The rows and sequences.
    pub fn dump(&self) -> Vec<String> {
        self.postgres.as_ref().map_or_else(|| self.dump_sqlite(), Postgres::dump)
    }

    fn dump_sqlite(&self) -> Vec<String> {
        let (database, mut lines) = (Connection::open(self.project.path("binder.db")).unwrap(), Vec::new());
        for table in ["folders", "notes", "sqlite_sequence", "pragma_journal_mode", "pragma_integrity_check"] {
            let mut query = database.prepare(&format!("SELECT * FROM {table}")).unwrap();
            let width = query.column_count();
            let rows = query.query_map([], |row| (0..width).map(|at| row.get(at)).collect::<Result<Vec<Value>, _>>());
            lines.extend(rows.unwrap().map(|row| format!("{table} {:?}", row.unwrap())));
        }
        lines
    }

    /// Runs a campaign, which must leave the database as it was.
    #[track_caller]
    pub fn leaves_no_mark(&self, args: &str) -> Ran {
        let found = self.dump();
        self.project.write("journal", "");
        let ran = self.project.campaign(args);
        assert_eq!(self.dump(), found, "{}", ran.output);
        ran
    }

    pub fn journal(&self) -> Vec<Entry> {
        self.project.read("journal").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Explores, and checks that this went by rollbacks and met what it meets by resets and replays.
    #[track_caller]
    pub fn assert_branches(&self) {
        static BY_REPLAY: LazyLock<(BTreeSet<String>, BTreeSet<String>, usize)> = LazyLock::new(|| {
            let binder =
                Binder::on_sqlite("").with("reset.command = 'cp seed.db binder.db'").with_env("RECONNECT", "1");
            std::fs::copy(binder.project.path("binder.db"), binder.project.path("seed.db")).unwrap();
            binder.project.campaign(EXPLORE).is_clean();
            (binder.successes(), binder.shapes(), binder.count("POST /begin"))
        });
        let ran = self.leaves_no_mark(EXPLORE).is_clean();
        for action in ["listFolders", "createFolder", "deleteFolder", "createNote", "pinNote"] {
            assert!(ran.count(&format!("/actions/{action}/ok")) > 0, "{}", ran.output);
        }
        assert_eq!((&self.successes(), &self.shapes()), (&BY_REPLAY.0, &BY_REPLAY.1));
        // The test cases for the laws begin from a reset either way, so only the graph's are saved.
        assert!(2 * BY_REPLAY.2.saturating_sub(self.count("POST /begin")) > BY_REPLAY.0.len(), "{}", ran.output);
    }

    /// The graph's transitions, but for refusals: the steps on ids that name nothing are drawn by chance.
    fn successes(&self) -> BTreeSet<String> {
        let graph: serde_json::Value = serde_json::from_str(&self.project.read("out/graph.json")).unwrap();
        let successes = graph["transitions"].as_array().unwrap().iter().filter(|it| it["outcome"] == "ok");
        successes.map(|it| format!("{} {} {} {}", it["from_state"], it["action"], it["args"], it["to_state"])).collect()
    }

    /// Every content of the database in which a step arrived.
    fn shapes(&self) -> BTreeSet<String> {
        let as_sqlite = |rows: String| rows.replace("true", "1").replace("false", "0");
        let steps = self.journal().into_iter().filter(|entry| !entry.line.contains("/savepoints/"));
        steps.map(|entry| as_sqlite(entry.before)).collect()
    }

    pub fn count(&self, prefix: &str) -> usize {
        self.journal().iter().filter(|entry| entry.line.starts_with(prefix)).count()
    }
}
