//! What a PostgreSQL database holds besides the rows of its tables: its schema, large objects and materialized views.
//!
//! `pg_dump` itself is of no use here: it may be missing or too old, and it leaves its settings on a pooled connection.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use tokio_postgres::Transaction;
use tokio_postgres::error::SqlState;

use super::failure::{Queried, QueryError};

const OBJECTS: &str = include_str!("objects.sql");
/// Each after the views that it reads.
const VIEWS: &str = "
    WITH RECURSIVE reads(view, source) AS (
        SELECT DISTINCT ev_class, refobjid FROM pg_rewrite r JOIN pg_depend
            ON (classid, objid, refclassid) = ('pg_rewrite'::regclass, r.oid, 'pg_class'::regclass)
        WHERE ev_type = '1' AND ev_class <> refobjid
    ), below(view, source) AS (
        SELECT oid, oid FROM pg_class WHERE relkind = 'm'
        UNION SELECT below.view, reads.source FROM below JOIN reads ON reads.view = below.source
    )
    SELECT format('REFRESH MATERIALIZED VIEW %s WITH %s DATA', c.oid::regclass, CASE WHEN NOT relispopulated THEN 'NO' END)
    FROM pg_class c JOIN below ON view = c.oid GROUP BY c.oid, relispopulated ORDER BY count(*), 1";
/// Its owner alone may remove a large object, or fill a view.
const BEYOND_US: &str = "
    SELECT 'the large object ' || oid FROM pg_largeobject_metadata WHERE NOT pg_has_role(lomowner, 'USAGE')
    UNION ALL SELECT 'the materialized view ' || oid::regclass FROM pg_class WHERE relkind = 'm' AND NOT pg_has_role(relowner, 'USAGE')
    LIMIT 1";

#[derive(Default, Serialize, Deserialize)]
pub struct Objects {
    parts: Vec<Part>,
    /// As in a dump, a materialized view is filled from its tables.
    refreshes: Vec<String>,
}

/// An object, or something that an object has, as statements.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Part {
    /// Those of a later stage belong to those of an earlier one.
    stage: i32,
    make: String,
    drop: String,
}

async fn parts(transaction: &Transaction<'_>) -> Queried<Vec<Part>> {
    let rows = transaction.query_typed(OBJECTS, &[]).await?;
    rows.iter().map(|row| Ok(Part { stage: row.try_get(0)?, make: row.try_get(1)?, drop: row.try_get(2)? })).collect()
}

fn lacking<'a>(wanted: &'a [Part], there: &[Part]) -> Vec<&'a Part> {
    let there = HashSet::<&Part>::from_iter(there);
    wanted.iter().filter(|part| !there.contains(part)).collect()
}

impl Objects {
    pub async fn read(transaction: &Transaction<'_>) -> Queried<Self> {
        if let Some(row) = transaction.query_typed(BEYOND_US, &[]).await?.first() {
            return Err(QueryError::NotOurs(row.try_get(0)?));
        }
        let refreshes = transaction.query_typed(VIEWS, &[]).await?;
        let refreshes = refreshes.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?;
        Ok(Self { parts: parts(transaction).await?, refreshes })
    }

    /// The same for equal contents.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        self.parts.iter().map(|part| &part.make).chain(&self.refreshes)
    }

    pub async fn drop_changes(&self, transaction: &Transaction<'_>) -> Queried<bool> {
        let (mut now, mut has_dropped) = (parts(transaction).await?, false);
        // A drop may change another object, as that of a type takes a table's column with it.
        while let surplus @ [_, ..] = &lacking(&now, &self.parts)[..] {
            for part in surplus.iter().rev() {
                // It may have gone with another. If it stays, `verify` says so.
                attempt(transaction, &part.drop).await?.ok();
            }
            has_dropped = true;
            if std::mem::replace(&mut now, parts(transaction).await?) == now {
                break;
            }
        }
        Ok(has_dropped || now.len() != self.parts.len())
    }

    /// Makes what is missing of the first stages. It needs no order, since what fails is tried again after the rest.
    pub async fn make_missing(
        &self,
        transaction: &Transaction<'_>,
        stages: std::ops::RangeInclusive<i32>,
    ) -> Queried<()> {
        let mut missing = lacking(&self.parts, &parts(transaction).await?);
        missing.retain(|part| stages.contains(&part.stage));
        loop {
            let (mut failed, mut cause) = (Vec::new(), None);
            for part in &missing {
                if let Err(error) = attempt(transaction, &part.make).await? {
                    failed.push(*part);
                    cause.get_or_insert(error);
                }
            }
            match cause {
                None => return Ok(()),
                Some(cause) if failed.len() == missing.len() => return Err(cause.into()),
                Some(_) => missing = failed,
            }
        }
    }

    pub async fn verify(&self, transaction: &Transaction<'_>) -> Queried<()> {
        let now = parts(transaction).await?;
        let due = lacking(&now, &self.parts).into_iter().map(|part| &part.drop);
        let first = due.chain(lacking(&self.parts, &now).into_iter().map(|part| &part.make)).next();
        first.map_or(Ok(()), |statement| Err(QueryError::Unrestored(statement.clone())))
    }

    pub async fn refresh(&self, transaction: &Transaction<'_>) -> Queried<()> {
        Ok(transaction.batch_execute(&self.refreshes.join(";")).await?)
    }
}

/// A statement that fails leaves the transaction usable.
async fn attempt(transaction: &Transaction<'_>, statement: &str) -> Queried<Result<(), tokio_postgres::Error>> {
    let result = transaction.batch_execute(&format!("SAVEPOINT part; {statement}; RELEASE part")).await;
    match &result {
        Err(cause) if cause.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) => return Ok(Ok(result?)),
        Err(_) => transaction.batch_execute("ROLLBACK TO part; RELEASE part").await?,
        Ok(()) => {}
    }
    Ok(result)
}
