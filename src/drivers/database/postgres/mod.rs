//! Snapshots of a PostgreSQL database, with the application still connected.
//!
//! All tables are emptied by one statement and filled by another. Foreign keys are checked when a
//! statement ends, so this needs no order and no privilege, even where they form a cycle.
//!
//! A pooler may hand our connection to the application between transactions. So every setting is local to one, and
//! none is left open.

use std::path::Path;
use std::time::Duration;

use base::error::{Error, Result};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, IsolationLevel, Row, Transaction};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::failure::{CONNECT, Queried, QueryError};
use self::objects::Objects;
use crate::net::runtime;

mod address;
pub mod failure;
mod objects;
mod tls;

/// With row security on, a policy could hide rows from the snapshot; off, that is an error.
/// The formats are those in which every value reads back as it was.
const SETTINGS: &str = "SET LOCAL row_security = off; SET LOCAL jit = off; SET LOCAL statement_timeout = 0;
    SET LOCAL extra_float_digits = 3; SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;
    SET LOCAL TimeZone = UTC; SET LOCAL bytea_output = hex; SET LOCAL check_function_bodies = off";

/// Silences triggers and foreign keys, for a role that may. For any other, triggers are turned off one by one.
const AS_REPLICA: &str = "SELECT set_config('session_replication_role', 'replica', true)";

const IDENTITY: &str = "SELECT format('%s/%s', system_identifier, oid) FROM pg_control_system(), pg_database
    WHERE datname = current_database()";

/// The users' tables and sequences, and those of an extension that it has marked for dumps, each with the condition for
/// its users' rows. A partitioned table has no rows but those of its partitions.
const RELATIONS: &str = r"
    SELECT format('%I.%I', n.nspname, c.relname), c.relkind = 'S',
        (SELECT coalesce(string_agg(quote_ident(attname), ', ' ORDER BY attnum), '') FROM pg_attribute
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''),
        condition, has_table_privilege(c.oid, 'SELECT'), has_table_privilege(c.oid, 'DELETE, UPDATE')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        LEFT JOIN (SELECT unnest(extconfig), unnest(extcondition) FROM pg_extension) AS e(oid, condition) ON e.oid = c.oid
    WHERE c.relkind IN ('r', 'S') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
        AND (condition IS NOT NULL
            OR NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))
    ORDER BY c.oid";

/// For each trigger and rule that an insert or a delete would still fire: how to turn it off, and on again.
/// A role that may not do so gets an error, since they would falsify the restore.
const TRIGGERS: &str = r"
    SELECT format('ALTER TABLE ONLY %s DISABLE %s %I;', c.oid::regclass, kind, name),
        format('ALTER TABLE ONLY %s ENABLE %s %s %I;', c.oid::regclass,
            CASE mode WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, kind, name)
    FROM (SELECT 'TRIGGER', tgname, tgrelid, tgenabled::text FROM pg_trigger
          WHERE (NOT tgisinternal OR tgconstraint = 0) AND tgtype & (4 | 8) <> 0
          UNION ALL SELECT 'RULE', rulename, ev_class, ev_enabled::text FROM pg_rewrite WHERE ev_type IN ('3', '4')
         ) AS t(kind, name, relation, mode) JOIN pg_class c ON c.oid = relation
    WHERE relation = ANY($1::regclass[])
        AND mode IN ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END)";

pub struct Postgres {
    pub label: String,
    config: Config,
    tls: MakeRustlsConnect,
    /// How long to wait for a connection or a lock.
    patience: Duration,
    may_be_replica: Option<bool>,
    client: Option<Client>,
    runtime: Runtime,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    #[serde(flatten)]
    own: Contents,
    /// Version 1 has neither of these, and leaves them as they are.
    of_extensions: Option<Contents>,
    objects: Option<Objects>,
}

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    /// Only those with rows.
    tables: Vec<Table>,
    sequences: Vec<String>,
    last_values: Vec<i64>,
    are_called: Vec<bool>,
}

struct Relation {
    name: String,
    is_sequence: bool,
    columns: String,
    /// Set for an extension's: a `WHERE` clause for its users' rows, or nothing.
    condition: Option<String>,
    may_read: bool,
    may_write: bool,
}

#[derive(Serialize, Deserialize)]
struct Table {
    name: String,
    /// Those that are not generated.
    columns: String,
    /// Each as the text of a record.
    rows: Vec<String>,
}

impl Snapshot {
    /// The order of the rows does not count.
    pub fn hash(&self) -> u128 {
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        let mut add = |text: &str| hasher.update(&[&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat());
        for contents in self.contents() {
            for Table { name, columns, rows } in &contents.tables {
                let mut rows = Vec::from_iter(rows);
                rows.sort_unstable();
                [name, columns].into_iter().chain(rows).for_each(|text| add(text));
            }
            add(&serde_json::json!([contents.sequences, contents.last_values, contents.are_called]).to_string());
        }
        self.objects.iter().flat_map(Objects::texts).for_each(|text| add(text));
        hasher.digest128()
    }

    /// As version 1 would have taken it.
    pub fn keep_only_own_rows(&mut self) {
        (self.of_extensions, self.objects) = (None, None);
    }

    fn contents(&self) -> impl Iterator<Item = &Contents> {
        [&self.own].into_iter().chain(&self.of_extensions)
    }
}

impl Postgres {
    pub fn new(address: &str, folder: &Path, patience: Duration) -> Result<Self> {
        let address::Address { mut config, tls, label } =
            address::parse(address, folder, |name| std::env::var(name).ok())?;
        config.application_name("tlafuzz").connect_timeout(patience);
        Ok(Self {
            label,
            config,
            tls: tls.connector()?,
            patience,
            may_be_replica: None,
            client: None,
            runtime: runtime()?,
        })
    }

    /// A server that does not tell its own is known by its address.
    pub fn identity(&mut self) -> Result<String> {
        let identity = self.with_client("identify", async |client| match client.query_typed(IDENTITY, &[]).await {
            Err(cause) if cause.as_db_error().is_some() => Ok(None),
            rows => Ok(rows?.first().map(|row| row.try_get(0)).transpose()?),
        })?;
        Ok(identity.unwrap_or_else(|| self.label.clone()))
    }

    fn settings(&self) -> String {
        format!("{SETTINGS}; SET LOCAL lock_timeout = {}", self.patience.as_millis().clamp(1, i32::MAX as u128))
    }

    pub fn snapshot(&mut self) -> Result<Snapshot> {
        let settings = self.settings();
        self.with_client("take a snapshot of", async |client| {
            let transaction =
                client.build_transaction().isolation_level(IsolationLevel::RepeatableRead).start().await?;
            transaction.batch_execute(&settings).await?;
            let snapshot = read(&transaction).await?;
            Ok(transaction.commit().await.map(|()| snapshot)?)
        })
    }

    pub fn restore(&mut self, snapshot: &Snapshot, must_last: bool) -> Result<()> {
        let commit = if must_last { "local" } else { "off" };
        if self.may_be_replica.is_none() {
            // Tried by itself, since a refusal would end the restore's transaction.
            let may = self.with_client("restore", async |client| Ok(client.batch_execute(AS_REPLICA).await.is_ok()))?;
            self.may_be_replica = Some(may);
        }
        let role = if self.may_be_replica == Some(true) { AS_REPLICA } else { "" };
        let settings = format!("{}; SET LOCAL synchronous_commit = {commit}; {role}", self.settings());
        self.with_client("restore", async |client| {
            let transaction = client.transaction().await?;
            transaction.batch_execute(&settings).await?;
            write(&transaction, snapshot).await?;
            Ok(transaction.commit().await?)
        })
    }

    /// A connection that was lost, or a deadlock with the application, is worth another try.
    fn with_client<T>(&mut self, task: &str, work: impl AsyncFn(&mut Client) -> Queried<T>) -> Result<T> {
        let mut tries_left = 2;
        loop {
            let mut client = self.client.take().map_or_else(|| self.connect(), Ok)?;
            let result = self.runtime.block_on(work(&mut client));
            // This also sends the rollback of a failed transaction, which frees its locks.
            let is_lost = result.is_err() && self.runtime.block_on(client.batch_execute("")).is_err();
            self.client = (!is_lost).then_some(client);
            match result {
                Err(cause) if tries_left > 0 && (is_lost || cause.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED)) => {
                    tries_left -= 1;
                }
                result => return result.map_err(|cause| cause.explain(task)),
            }
        }
    }

    fn connect(&self) -> Result<Client> {
        let connecting = async {
            let (client, connection) = match self.config.connect(self.tls.clone()).await {
                // As libpq does, when TLS is only preferred and a connection with it fails.
                Err(cause) if self.config.get_ssl_mode() == SslMode::Prefer => {
                    self.config.clone().ssl_mode(SslMode::Disable).connect(self.tls.clone()).await.or(Err(cause))?
                }
                result => result?,
            };
            tokio::spawn(connection);
            Ok(client)
        };
        let connected = self.runtime.block_on(async { tokio::time::timeout(self.patience, connecting).await });
        connected
            .map_err(|_| Error::unusable("the PostgreSQL server does not answer").fix("check `target.reset.postgres`"))?
            .map_err(|cause| QueryError::Server(cause).explain(CONNECT))
    }
}

async fn relations(transaction: &Transaction<'_>) -> Queried<Vec<Relation>> {
    let relation = |row: &Row| {
        Ok(Relation {
            name: row.try_get(0)?,
            is_sequence: row.try_get(1)?,
            columns: row.try_get(2)?,
            condition: row.try_get(3)?,
            may_read: row.try_get(4)?,
            may_write: row.try_get(5)?,
        })
    };
    transaction.query_typed(RELATIONS, &[]).await?.iter().map(relation).collect()
}

/// Every name in a definition then has its schema.
const QUALIFIED: &str = "SET LOCAL search_path = pg_catalog";
/// A row's checks and a view's functions may count on the usual path.
const UNQUALIFIED: &str = "SET LOCAL search_path TO DEFAULT";

async fn read(transaction: &Transaction<'_>) -> Queried<Snapshot> {
    let (mut own, mut of_extensions) = (Contents::default(), Contents::default());
    for Relation { name, is_sequence, columns, condition, may_read, may_write } in relations(transaction).await? {
        let (contents, is_spared) =
            if condition.is_some() { (&mut of_extensions, !may_write) } else { (&mut own, false) };
        if is_spared && (is_sequence || !may_read) {
            continue;
        }
        if is_sequence {
            for state in transaction.query_typed(&format!("SELECT last_value, is_called FROM {name}"), &[]).await? {
                contents.sequences.push(name.clone());
                contents.last_values.push(state.try_get(0)?);
                contents.are_called.push(state.try_get(1)?);
            }
            continue;
        }
        let query = format!("SELECT ROW(t.*)::text FROM ONLY {name} t {}", condition.unwrap_or_default());
        let rows = transaction.query_typed(&query, &[]).await?;
        let rows = rows.iter().map(|row| row.try_get(0)).collect::<Result<Vec<_>, _>>()?;
        match rows.is_empty() {
            true => {}
            false if is_spared => return Err(QueryError::NotOurs(format!("the rows of {name}"))),
            false => contents.tables.push(Table { name, columns, rows }),
        }
    }
    transaction.batch_execute(QUALIFIED).await?;
    Ok(Snapshot { own, of_extensions: Some(of_extensions), objects: Some(Objects::read(transaction).await?) })
}

/// Constraints and triggers come after the rows, which need not meet the former and must not fire the latter.
async fn write(transaction: &Transaction<'_>, snapshot: &Snapshot) -> Queried<()> {
    transaction.batch_execute(QUALIFIED).await?;
    let mut changed = None;
    if let Some(objects) = &snapshot.objects
        && objects.drop_changes(transaction).await?
    {
        objects.make_missing(transaction, 0..=1).await?;
        changed = Some(objects);
    }
    transaction.batch_execute(UNQUALIFIED).await?;
    write_rows(transaction, snapshot).await?;
    if let Some(objects) = changed {
        transaction.batch_execute(QUALIFIED).await?;
        objects.make_missing(transaction, 0..=3).await?;
        objects.verify(transaction).await?;
        transaction.batch_execute(UNQUALIFIED).await?;
    }
    if let Some(objects) = &snapshot.objects {
        objects.refresh(transaction).await?;
    }
    // Last, since a failure would not undo it.
    let set = "SELECT setval(name::regclass, value, called) FROM unnest($1, $2, $3) AS s(name, value, called)";
    for Contents { sequences, last_values, are_called, .. } in snapshot.contents().filter(|it| !it.sequences.is_empty())
    {
        let states: [(&(dyn ToSql + Sync), Type); 3] =
            [(sequences, Type::TEXT_ARRAY), (last_values, Type::INT8_ARRAY), (are_called, Type::BOOL_ARRAY)];
        transaction.query_typed(set, &states).await?;
    }
    Ok(())
}

async fn write_rows(transaction: &Transaction<'_>, snapshot: &Snapshot) -> Queried<()> {
    let mut emptied = relations(transaction).await?;
    emptied
        .retain(|it| !it.is_sequence && (it.condition.is_none() || it.may_write && snapshot.of_extensions.is_some()));
    let names = Vec::from_iter(emptied.iter().map(|it| it.name.as_str()));
    let (mut triggers_off, mut triggers_on) = (String::new(), String::new());
    for trigger in transaction.query_typed(TRIGGERS, &[(&names, Type::TEXT_ARRAY)]).await? {
        triggers_off += trigger.try_get(0)?;
        triggers_on += trigger.try_get(1)?;
    }
    if !names.is_empty() {
        // Unlike TRUNCATE, this waits only for writers, and not for a connection that idles after a read.
        let lock = format!("LOCK ONLY {} IN EXCLUSIVE MODE", names.join(", ONLY "));
        let empty = as_one(
            emptied
                .iter()
                .map(|it| format!("DELETE FROM ONLY {} {}", it.name, it.condition.as_deref().unwrap_or_default())),
        );
        transaction.batch_execute(&format!("SET CONSTRAINTS ALL IMMEDIATE; {lock}; {triggers_off} {empty}")).await?;
    }
    let tables = Vec::from_iter(snapshot.contents().flat_map(|it| &it.tables));
    if !tables.is_empty() {
        let fill = as_one(tables.iter().zip(1..).map(|(Table { name, columns, .. }, number)| {
            let list = if columns.is_empty() { String::new() } else { format!("({columns})") };
            format!(
                "INSERT INTO {name} {list} OVERRIDING SYSTEM VALUE SELECT {columns} FROM unnest(${number}::{name}[])"
            )
        }));
        let rows = tables.iter().map(|table| (&table.rows as &(dyn ToSql + Sync), Type::TEXT_ARRAY));
        transaction.query_typed(&fill, &rows.collect::<Vec<_>>()).await?;
    }
    Ok(transaction.batch_execute(&triggers_on).await?)
}

fn as_one(statements: impl Iterator<Item = String>) -> String {
    let parts: Vec<_> = statements.enumerate().map(|(index, statement)| format!("s{index} AS ({statement})")).collect();
    format!("WITH {} SELECT", parts.join(", "))
}
