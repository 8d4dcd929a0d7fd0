//! Going back: checkpoints of the target's state, by its own hooks or by snapshots of its database.

use std::sync::Arc;
use std::time::Duration;

use base::error::{Error, Result};

use super::saved_states::{Checkpoint, Rewind, SavedState};
use crate::config::{Hook, Hooks, Reset};
use crate::drivers::database::backup::Backup;
use crate::drivers::database::digest_after_kill::Watcher;
use crate::drivers::database::driver::{Address, Database, Snapshot};
use crate::drivers::http::handle::Handle;
use crate::drivers::http::reply::Reply;
use crate::drivers::http::template_scope::{Names, writes};
use crate::drivers::http::unsent_reason::Halt;
use crate::drivers::process::DYING_TIME;

impl Handle {
    pub fn can_checkpoint(&self) -> bool {
        self.config.target.checkpoint.is_some() || self.rewind.store.is_some()
    }

    /// Checkpoints are a stack: a rollback or a release ends those made later.
    pub fn checkpoint(&mut self) -> Result<Checkpoint> {
        let state = match self.config.target.checkpoint {
            Some(_) => self.hold(),
            None => self
                .rewind
                .store
                .as_mut()
                .ok_or_else(no_way_back)?
                .snapshot()
                .map(SavedState::Snapshot)
                .map_err(Halt::Fatal),
        };
        state.map(|state| self.mark(state)).map_err(|halt| self.failure("make a checkpoint", halt))
    }

    /// False once the instance that it was made on has died or been replaced.
    pub fn can_roll_back_to(&mut self, checkpoint: &Checkpoint) -> bool {
        checkpoint.instance == self.rewind.instance && self.service.exit(Duration::ZERO).is_none()
    }

    pub fn rollback(&mut self, to: &Checkpoint) -> Result<()> {
        self.go_back(to).map_err(|halt| self.failure("roll back", halt))
    }

    pub fn release(&mut self, checkpoint: Checkpoint) -> Result<()> {
        match &checkpoint.state {
            SavedState::Held(names) if self.can_roll_back_to(&checkpoint) => {
                let released = self.run_hook(|hooks| hooks.release.as_ref(), names.clone());
                released.map(drop).map_err(|halt| self.failure("release a checkpoint", halt))
            }
            _ => Ok(()),
        }
    }

    /// Replaces the target with a fresh instance. A database may outlive the old one, so it is put back first.
    pub fn renew(&mut self) -> Result<()> {
        let config = self.config.clone();
        let outlives = config.target.reset.database().is_some_and(|database| !database.is_temporary());
        self.leave_as_found().or_else(|error| if outlives { Err(error) } else { Ok(()) })?;
        let rewind = &mut self.rewind;
        rewind.instance += 1;
        let (store, base) = (rewind.store.take(), rewind.base.take());
        if outlives {
            (rewind.store, rewind.found) = (store, rewind.found.take().or(base.map(|base| base.state)));
        }
        let is_first = outlives && rewind.backup.is_none();
        // Before the target starts, since that may write. Its preparation may also be what makes the database.
        if is_first
            && let Ok(Some(mut database)) = self.database()
            && database.identity().is_ok()
        {
            self.recover(&mut database)?;
        }
        self.fresh_instance()?;
        self.rewind.base = match self.database()? {
            Some(mut database) => {
                if is_first {
                    self.recover(&mut database)?;
                }
                let mut snapshot = database.snapshot()?;
                if is_first {
                    self.back_up(&mut database, &mut snapshot)?;
                }
                // If it cannot be put back, that must show before anything is changed.
                self.rewind.store.insert(database).restore(&snapshot, false)?;
                Some(self.mark(SavedState::Snapshot(snapshot)))
            }
            None if matches!(config.target.reset, Reset::Checkpoint) => Some(self.checkpoint()?),
            None => None,
        };
        Ok(())
    }

    fn database(&self) -> Result<Option<Database>> {
        Address::of(&self.config, &self.client.plain_scope().value())?.map(Database::new).transpose()
    }

    fn recover(&self, database: &mut Database) -> Result<()> {
        Backup::left_of(database)?.into_iter().try_for_each(|backup| backup.recover(database, &self.config.file.path))
    }

    fn back_up(&mut self, database: &mut Database, snapshot: &mut Snapshot) -> Result<()> {
        let backup = self.rewind.backup.insert(Backup::save(database, snapshot)?);
        let started = self.shared.own_binary().map(|binary| Watcher::start(&binary, &database.address, backup));
        self.client.watcher = started.and_then(Result::ok);
        Ok(())
    }

    pub fn back_to_base(&mut self) -> Result<(), Halt> {
        let Some(base) = self.rewind.base.take() else { return Ok(()) };
        let result = self.go_back(&base);
        self.rewind.base = Some(base);
        result
    }

    fn leave_as_found(&mut self) -> Result<()> {
        // A service that is told to end may wait for its connections.
        self.client.http.drop_connections();
        match self.config.target.reset.database().map(|database| database.is_temporary()) {
            Some(true) => Ok(()),
            Some(false) => {
                // A target that we started ends first, so that it holds no lock and writes nothing later.
                self.service.discard();
                let Rewind { store, base, found, .. } = &mut self.rewind;
                match (store, found.as_ref().or(base.as_ref().map(|base| &base.state))) {
                    (Some(store), Some(SavedState::Snapshot(snapshot))) => store.restore(snapshot, true),
                    _ => Ok(()),
                }
            }
            None => match self.rewind.base.take() {
                Some(base) if self.can_roll_back_to(&base) => self.rollback(&base).and_then(|()| self.release(base)),
                _ => Ok(()),
            },
        }
    }

    fn mark(&self, state: SavedState) -> Checkpoint {
        Checkpoint {
            state,
            names: self.client.names.clone(),
            sessions: self.client.sessions.clone(),
            jars: self.client.jars.clone(),
            instance: self.rewind.instance,
        }
    }

    fn go_back(&mut self, to: &Checkpoint) -> Result<(), Halt> {
        match (&to.state, &mut self.rewind.store) {
            _ if to.instance != self.rewind.instance => {
                return Err(Error::unusable("cannot roll back: the target has been started afresh since").into());
            }
            (SavedState::Held(names), _) => _ = self.run_hook(|hooks| Some(&hooks.rollback), names.clone())?,
            (SavedState::Snapshot(snapshot), store) => {
                store.as_mut().ok_or_else(no_way_back)?.restore(snapshot, false)?
            }
        }
        // A token from another server is no part of the target's state.
        let later = std::mem::replace(&mut self.client.sessions, to.sessions.clone());
        self.client.sessions.extend(later.into_iter().filter(|(_, session)| session.is_from_elsewhere));
        (self.client.names, self.client.jars) = (to.names.clone(), to.jars.clone());
        Ok(())
    }

    fn hold(&mut self) -> Result<SavedState, Halt> {
        let mut names = self.client.names.clone();
        Arc::make_mut(&mut names).set("checkpoint", self.shared.fresh_namespace());
        self.run_hook(|hooks| Some(&hooks.create), names).map(SavedState::Held)
    }

    /// Runs a hook on these names, and gives them back with its saves. The trace sees nothing of it.
    fn run_hook(&mut self, pick: fn(&Hooks) -> Option<&Hook>, names: Arc<Names>) -> Result<Arc<Names>, Halt> {
        let config = self.config.clone();
        let Some(hook) = config.target.checkpoint.as_ref().and_then(pick) else { return Ok(names) };
        let own_names = std::mem::replace(&mut self.client.names, names);
        let kept = (std::mem::take(&mut self.client.exchanges), self.client.short_timeout.take());
        let result = self.perform_hook(hook);
        (self.client.exchanges, self.client.short_timeout) = kept;
        let names = std::mem::replace(&mut self.client.names, own_names);
        self.client.sessions.values().for_each(|session| session.carry_into(Arc::make_mut(&mut self.client.names)));
        result.map(|()| names)
    }

    fn perform_hook(&mut self, hook: &Hook) -> Result<(), Halt> {
        match hook {
            Hook::Request(request) => self.client.require(request),
            Hook::Command(command, saves) => {
                let mut scope = self.client.plain_scope();
                let output = self.service.run_to_the_end(command, &scope)?;
                Arc::make_mut(&mut scope.names).set("stdout", output.as_str());
                scope.reply = Some(Arc::new(Reply::new(0, Default::default(), output.into())));
                let writes = writes(saves, &scope.value()).map_err(|cause| self.client.halt(cause))?;
                Arc::make_mut(&mut self.client.names).apply(&writes);
                Ok(())
            }
        }
    }

    fn failure(&mut self, task: &str, halt: Halt) -> Error {
        // If the target's death is the cause, `can_roll_back_to` must know by the time it is asked.
        self.service.exit(DYING_TIME);
        match halt {
            Halt::Fatal(error) => error,
            Halt::Skip(reason) => {
                self.service.log.explaining(format!("cannot {task}: {reason}")).fix("check `target.checkpoint`")
            }
        }
    }
}

fn no_way_back() -> Error {
    Error::input("this target has no checkpoints").fix("set `target.checkpoint`, or reset by `postgres` or `sqlite`")
}

impl Drop for Handle {
    fn drop(&mut self) {
        let left = self.leave_as_found().and_then(|()| {
            self.client.watcher.take().into_iter().for_each(Watcher::dismiss);
            self.rewind.backup.take().map_or(Ok(()), Backup::remove)
        });
        if let Err(error) = left {
            let mut error = error.reworded(|cause| format!("the target's data was NOT left as it was found: {cause}"));
            if let Some(backup) = &self.rewind.backup {
                error = error.fix(format!(
                    "its rows are kept in {}: `tlafuzz snapshot restore` puts them back",
                    backup.folder.display()
                ));
            }
            self.shared.note_unrestored(error);
        }
    }
}
