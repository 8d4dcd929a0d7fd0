//! `tlafuzz demo`.

use std::path::PathBuf;
use std::time::Duration;

use base::error::{Error, Exit, Result, suggest};
use base::stop::Stop;
use clap::ValueEnum;

use super::fuzz::{Caller, CampaignOptions};
use crate::config::Config;
use crate::demo::{self, Bug, paxos};
use crate::report::say;

const DEFAULT_TIME: Duration = Duration::from_secs(25);
const DEFAULT_STEPS: u64 = 100_000;

#[derive(clap::Args)]
#[command(after_help = "With no limit given, the demo stops after 25 seconds, or 100,000 steps of the nodes.
With double-checkout it sends requests together, and with lost-delivery it restarts the shop.

Examples:
  tlafuzz demo
  tlafuzz demo --no-model
  tlafuzz demo --nodes
  tlafuzz demo --bugs none
  tlafuzz demo --serve --port 8080")]
pub struct Options {
    /// The bugs to plant: all, laws, none, or names separated by commas [default: all, or laws with --no-model]
    #[arg(long, value_name = "NAMES", long_help = bugs_help())]
    bugs: Option<String>,
    /// Fuzz three nodes of Paxos, and not the shop
    #[arg(long, conflicts_with_all = ["port", "data"])]
    nodes: bool,
    /// Run only the shop, on 127.0.0.1. With --nodes: only one node, on stdin and stdout
    #[arg(long)]
    serve: bool,
    /// The shop's port
    #[arg(long, requires = "serve", default_value_t = 8080)]
    port: u16,
    /// A folder in which the shop keeps its state across restarts
    #[arg(long, requires = "serve", value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    campaign: CampaignOptions,
}

fn names<B: ValueEnum>() -> Vec<clap::builder::PossibleValue> {
    B::value_variants().iter().filter_map(ValueEnum::to_possible_value).collect()
}

fn bugs_help() -> String {
    let line = |bug: clap::builder::PossibleValue| {
        format!("\n- {}: {}", bug.get_name(), bug.get_help().cloned().unwrap_or_default())
    };
    let [shop, nodes] =
        [names::<Bug>(), names::<paxos::Bug>()].map(|bugs| String::from_iter(bugs.into_iter().map(line)));
    format!(
        "The bugs to plant: all (the twelve for the model), laws (the default with --no-model), none, or some of these separated by commas:{shop}\n\nWith --nodes: all, none, or some of these:{nodes}"
    )
}

fn parse_bugs<B: ValueEnum>(list: &str, sample: &str) -> Result<Vec<B>> {
    let parse = |name: &str| {
        B::from_str(name, true).map_err(|_| {
            Error::input(format!("{sample} has no bug `{name}`"))
                .fix(suggest(name, names::<B>().iter().map(|bug| bug.get_name())))
        })
    };
    match list {
        "none" | "" => Ok(Vec::new()),
        names => names.split(',').map(str::trim).map(parse).collect(),
    }
}

pub fn run(options: Options) -> Result<Exit> {
    if options.nodes { run_nodes(options) } else { run_shop(options) }
}

fn run_nodes(mut options: Options) -> Result<Exit> {
    let list = options.bugs.take().unwrap_or_else(|| "all".to_owned());
    let bugs = if list == "all" { paxos::Bug::value_variants().to_vec() } else { parse_bugs(&list, "Paxos")? };
    if options.serve {
        return paxos::serve(&bugs).map(|()| Exit::Clean);
    }
    if !options.campaign.limits.has_budget() {
        options.campaign.limits.max_requests = Some(DEFAULT_STEPS);
    }
    fuzz(&options.campaign, "paxos", &paxos::FILES, ("PAXOS_BUGS".to_owned(), list))
}

fn run_shop(mut options: Options) -> Result<Exit> {
    let list =
        options.bugs.take().unwrap_or_else(|| if options.campaign.setup.no_model { "laws" } else { "all" }.to_owned());
    let bugs = match list.as_str() {
        "all" => Bug::for_the_model(),
        "laws" => Bug::for_the_laws(),
        names => parse_bugs(names, "the shop")?,
    };
    if options.serve {
        let announce =
            |address| say(format!("The shop, with its document at /openapi.yaml, listens on http://{address}"));
        return demo::serve(options.port, &bugs, options.data.as_deref(), announce).map(|()| Exit::Clean);
    }
    if !options.campaign.limits.has_budget() {
        options.campaign.limits.time = Some(DEFAULT_TIME);
    }
    let search = &mut options.campaign.search;
    let search = &mut search.disturbances;
    search.concurrency = search.concurrency.or(bugs.contains(&Bug::DoubleCheckout).then_some(2));
    search.restarts |= bugs.contains(&Bug::LostDelivery) && options.campaign.setup.base_url.is_none();
    fuzz(&options.campaign, "shop", &demo::FILES, ("SHOP_BUGS".to_owned(), list))
}

/// `bugs` is the variable by which the sample's config learns of them.
fn fuzz(campaign: &CampaignOptions, name: &str, files: &[(&str, &str)], bugs: (String, String)) -> Result<Exit> {
    let stop = Stop::on_signals()?;
    let folder = campaign.folder(&stop)?;
    let sample = folder.path.join(name);
    demo::write_files(&sample, files)?;
    let caller = Caller { stop, env: vec![bugs], ..Caller::default() };
    Ok(campaign.run(Config::load(&sample.join("tlafuzz.toml"))?, folder, caller)?.verdict().exit())
}
