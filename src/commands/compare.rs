//! `tlafuzz compare`.

use base::error::{Error, Exit, Result};
use base::stop::Stop;

use super::fuzz::{Caller, CampaignOptions};
use super::shared_options::ConfigOptions;
use super::versions::VersionOptions;

#[derive(clap::Args)]
#[command(mut_arg("old", |it| it.required(true)), mut_arg("new", |it| it.required(true)))]
#[command(mut_arg("base_url", |it| it.hide(true)), mut_arg("faults", |it| it.hide(true)))]
#[command(mut_arg("concurrency", |it| it.hide(true)))]
#[command(after_help = "Examples:
  tlafuzz compare --old base/tlafuzz.toml --new tlafuzz.toml --time 2m
  tlafuzz compare --old http://localhost:8001 --new http://localhost:8002 -o api.yaml --time 2m")]
pub struct Options {
    #[command(flatten)]
    versions: VersionOptions,
    #[command(flatten)]
    config: ConfigOptions,
    #[command(flatten)]
    campaign: CampaignOptions,
}

pub fn run(Options { versions, config, campaign }: &Options) -> Result<Exit> {
    if campaign.search.disturbances.concurrency > Some(1) {
        return Err(Error::input("requests that overlap have no single correct response to compare")
            .fix("leave out --concurrency, and look for races with `tlafuzz explore`"));
    }
    let (old, caller) = (versions.load(config)?, Caller { stop: Stop::on_signals()?, ..Caller::default() });
    let open = |old, shared| versions.open(old, (config, &campaign.setup), shared);
    campaign.run_on(old, campaign.folder(&caller.stop)?, caller, open).map(|summary| summary.verdict().exit())
}
