//! A spec with a config's actions bound to it.

use std::sync::{Arc, Mutex, MutexGuard};

use base::error::{Complaint, Result};
use base::stop::Stop;
use base::stopwatch::Stopwatch;
use base::threads::lock;
use tla::{Call, EngineKind, ModelSource, Outline, State};

use super::binding;
use super::checker::Checker;
use super::engine_handle::{EngineHandle, Origin};
use super::mapping::Mapping;
use super::state_ref::StateRef;
use super::state_space::{Choice, Space};
use super::symmetry::{Symmetry, sift};
use crate::config::{Config, ModelSettings, Spanned};
use crate::trace::Event;

pub struct Model {
    space: Mutex<Space>,
    pub origin: Origin,
    pub outline: Arc<Outline>,
    pub choices: Arc<[Choice]>,
    pub internal: Arc<[Call]>,
    pub restart: Event,
    pub symmetry: Symmetry,
    pub waits: Arc<Stopwatch>,
    initial: State,
}

impl Model {
    pub fn space(&self) -> MutexGuard<'_, Space> {
        lock(&self.space)
    }

    /// What tells a state from the initial one, as a step sees it.
    pub fn circumstances(&self, state: &StateRef, choice: usize) -> Vec<u64> {
        sift(
            &self.symmetry.surroundings(&state.values(), choice),
            &self.symmetry.surroundings(&self.initial, choice),
            false,
        )
    }

    pub fn open(config: &Config, origin: Origin) -> Result<Self> {
        let engine = EngineHandle::open(origin.clone())?;
        let (outline, choices) = (engine.outline.clone(), binding::choices(config, &engine)?);
        let internal = binding::internal(config, &outline)?;
        let mut space =
            Space::new(engine, choices.clone(), &internal, config.search.model_cache_mb.saturating_mul(1 << 20))?;
        if config.nodes.is_some() {
            let ModelSettings { map, map_internal, label, .. } = &config.model;
            let mapping = Mapping::named(&outline, map.clone(), map_internal.clone(), label.clone());
            let named = map.as_deref().unwrap_or_default();
            let placed = |(message, fix): Complaint| config.file.error_after("map", named, message).fix(fix);
            space.mapping = mapping.map_err(placed)?;
        }
        Checker::start(&mut space, internal.clone())?;
        Ok(Self {
            symmetry: Symmetry::new(config, &outline, &choices),
            initial: space.initial()[0].values().into_owned(),
            restart: binding::restart(config, &outline)?,
            waits: space.engine().waits.clone(),
            space: Mutex::new(space),
            origin,
            outline,
            choices,
            internal,
        })
    }
}

pub fn model_source(config: &Config, engine: Option<EngineKind>, stop: &Stop) -> Result<Option<ModelSource>> {
    let Some(spec) = &config.model.spec else { return Ok(None) };
    let cfg =
        config.model.cfg.clone().unwrap_or_else(|| Spanned::new(spec.span(), spec.get_ref().with_extension("cfg")));
    let [spec, cfg] = [spec, &cfg].map(|named| match config.file.beside(named.get_ref()) {
        path if path.is_file() => Ok(path),
        path => Err(config
            .file
            .error(named.span(), format!("there is no file {}", path.display()))
            .fix("paths are relative to the config")),
    });
    let libraries = config.model.libraries.iter().map(|library| config.file.beside(library)).collect();
    Ok(Some(ModelSource {
        spec: spec?,
        cfg: cfg?,
        libraries,
        engine: engine.or(config.model.engine).unwrap_or_default(),
        stop: stop.clone(),
    }))
}
