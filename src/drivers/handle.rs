//! One worker's hold on the service under test.

use std::sync::Arc;

use url::Url;

use super::http::client::ApiClient;
use super::reset::saved_states::Rewind;
use super::service::instance::Service;
use super::shared::SharedTarget;
use super::spare::Spare;
use super::template_scope::Names;
use crate::config::Config;

pub struct Target {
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

impl Target {
    /// How many requests have gone out, resets and logins too.
    pub fn sent(&self) -> u64 {
        self.client.sent
    }

    pub fn base_url(&self) -> &Url {
        &self.client.base
    }

    pub fn starts_target(&self) -> bool {
        self.shared.starts_target(&self.config)
    }

    /// The last lines that the started target wrote.
    pub fn log_tail(&self) -> String {
        self.service.log.tail()
    }
}
