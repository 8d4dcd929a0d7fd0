//! One worker's hold on the service under test.

use std::sync::Arc;

use url::Url;

use super::client::ApiClient;
use super::reset::saved_states::Rewind;
use super::spare::Spare;
use super::template_scope::Names;
use crate::config::Config;
use crate::drivers::process::Service;
use crate::drivers::shared::SharedTarget;

pub struct Handle {
    pub config: Arc<Config>,
    pub shared: Arc<SharedTarget>,
    pub client: ApiClient,
    pub service: Service,
    /// The names that hold for the life of an instance: `port`, `env` and what `prepare` saved.
    pub fixed: Names,
    pub rewind: Rewind,
    pub traces_on_instance: u64,
    pub spare: Spare,
}

impl Handle {
    pub fn base_url(&self) -> &Url {
        &self.client.base
    }

    pub fn starts_target(&self) -> bool {
        self.shared.starts_target(&self.config)
    }
}
