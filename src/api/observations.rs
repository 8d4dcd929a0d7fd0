//! What a run has seen of the service's behaviour. All workers share it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

#[derive(Default)]
pub struct Observations {
    /// The longest that a write has taken to show: in a list, by its operation, and in any read.
    pub lags: HashMap<Option<usize>, Duration>,
    /// A violation has outlasted the full wait: one of a read, and one of a list.
    pub has_waited_in_vain: [bool; 2],
    /// The resources of which an entity has been read at the address that its making gave.
    pub readable: HashSet<usize>,
    /// By resource: the fields that a delete has changed, with what it left in them.
    pub delete_marks: HashSet<(usize, String, String)>,
    /// By operation: the most items that one page has held.
    pub longest_page: HashMap<usize, usize>,
    /// The lists that have named a next page, and whether by a link.
    pub has_named_next: HashSet<(usize, bool)>,
    /// By list: the fields that it has shown a value in.
    pub filled: HashSet<(usize, String)>,
    /// By resource: the fields that a read has shown to be blank.
    pub blanks: HashSet<(usize, String)>,
    /// The operations that have cleared a field which they were sent a null for.
    pub clear_by_null: HashSet<usize>,
    /// By resource: the fields in which a write has been refused the key of a deleted entity.
    pub checked_references: HashSet<(usize, String)>,
    /// By resource: the fields that have differed between two sequential runs of the same steps.
    pub unsteady: HashSet<(usize, String)>,
    /// How often each experiment has been due.
    pub experiments: HashMap<u64, u32>,
    /// The resources of which a new entity has been waited for, and has not come.
    pub creates_in_vain: HashSet<usize>,
    /// By operation: the media type that it asks for, in place of the document's.
    pub media_types: HashMap<usize, String>,
    /// The operations that have succeeded.
    pub succeeded: HashSet<usize>,
    /// Those that experiments have given up on.
    pub hopeless: HashSet<usize>,
    /// The operations that have read a task.
    pub task_reads: HashSet<usize>,
    /// How long a task usually takes.
    pub task_time: Duration,
    /// By operation: how many of its tasks did not finish in time.
    pub tasks_in_vain: HashMap<usize, u32>,
}
