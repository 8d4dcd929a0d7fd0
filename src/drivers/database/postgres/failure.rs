//! Why a snapshot could not be taken or restored, in words for the user.

use base::error::Error;
use base::text::clip;
use tokio_postgres::error::SqlState;

use crate::net::root_cause;
use crate::secrets;

pub const CONNECT: &str = "connect to";
const AS_OWNER: &str =
    "connect as a superuser, or as the owner of all that the database holds if no table forces row security";

pub type Queried<T> = Result<T, QueryError>;

pub enum QueryError {
    Server(tokio_postgres::Error),
    /// The role could not put this back.
    NotOurs(String),
    /// This statement is still due after a restore.
    Unrestored(String),
}

impl From<tokio_postgres::Error> for QueryError {
    fn from(cause: tokio_postgres::Error) -> Self {
        Self::Server(cause)
    }
}

impl QueryError {
    pub fn code(&self) -> Option<&SqlState> {
        if let Self::Server(cause) = self { cause.code() } else { None }
    }

    pub fn explain(&self, task: &str) -> Error {
        let reason = match self {
            Self::Server(cause) => {
                cause.as_db_error().map_or_else(|| root_cause(cause), |said| said.message().to_owned())
            }
            Self::NotOurs(object) => format!("this role could not put {object} back"),
            Self::Unrestored(statement) => {
                format!("its schema has changed, and `{}` did not undo that", clip(statement, 200))
            }
        };
        let fix = match (self, self.code()) {
            (_, Some(&SqlState::LOCK_NOT_AVAILABLE)) => {
                "another connection holds a lock: make the application end its transactions, or raise `target.timeout`"
            }
            (Self::NotOurs(_) | Self::Unrestored(_), _) | (_, Some(&SqlState::INSUFFICIENT_PRIVILEGE)) => AS_OWNER,
            _ if task == CONNECT => "check the address in `target.reset.postgres`, and its sslmode and sslrootcert",
            _ => "check `target.reset.postgres`, and leave out the operations that change the schema",
        };
        Error::unusable(secrets::mask(&format!("cannot {task} the PostgreSQL database: {reason}"))).fix(fix)
    }
}
