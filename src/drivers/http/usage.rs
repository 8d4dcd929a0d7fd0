//! What the document's operations are used for in a run.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::actions::action_holds;
use crate::api::{ApiMap, FieldRoles, Hold};
use crate::config::Config;

pub struct ApiUsage {
    pub config: Arc<Config>,
    pub api: Option<Arc<ApiMap>>,
    pub roles: Arc<FieldRoles>,
    pub steps: StepsAre,
    /// By the name of a config's action: why it is never sent, and the name that the user knows it by.
    pub holds: HashMap<Arc<str>, (Hold, String)>,
    /// A hash of the first web page that came as a success.
    pub first_page: OnceLock<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum StepsAre {
    /// The document's operations, and any actions of the config beside them.
    Operations,
    /// The config's actions, which the laws follow as the operations that they call.
    FollowedActions,
    Actions,
}

impl ApiUsage {
    pub fn new(config: Arc<Config>, api: Option<Arc<ApiMap>>, steps: StepsAre) -> Self {
        let roles = api.as_ref().map_or_else(|| Arc::new(FieldRoles::new(&config.signature)), |api| api.fields.clone());
        Self { holds: action_holds(&config, api.as_deref()), config, api, roles, steps, first_page: OnceLock::new() }
    }

    fn api_if(&self, condition: bool) -> Option<&Arc<ApiMap>> {
        if condition { self.api.as_ref() } else { None }
    }

    /// The map, where its operations are steps.
    pub fn offered(&self) -> Option<&Arc<ApiMap>> {
        self.api_if(self.steps == StepsAre::Operations)
    }

    /// The map, where they are not.
    pub fn bound(&self) -> Option<&Arc<ApiMap>> {
        self.api_if(self.steps != StepsAre::Operations)
    }

    pub fn followed(&self) -> Option<&Arc<ApiMap>> {
        self.api_if(self.steps == StepsAre::FollowedActions)
    }

    /// The map by which the actions are kept to the trace's own entities.
    pub fn confining(&self) -> Option<&Arc<ApiMap>> {
        self.api_if(self.config.confines_actions())
    }
}
