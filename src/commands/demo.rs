//! `tlafuzz demo`.

use std::path::PathBuf;
use std::time::Duration;

use base::error::{Error, Exit, Result, suggest};
use base::stop::Stop;
use clap::ValueEnum;

use super::fuzz::{Caller, CampaignOptions};
use crate::config::Config;
use crate::demo::{self, Bug};
use crate::report::say;

const DEFAULT_TIME: Duration = Duration::from_secs(25);

#[derive(clap::Args)]
#[command(after_help = "With no limit given, the demo stops after 25 seconds. With double-checkout it sends
requests together, and with lost-delivery it restarts the shop.

Examples:
  tlafuzz demo
  tlafuzz demo --no-model
  tlafuzz demo --bugs none
  tlafuzz demo --serve --port 8080")]
pub struct Options {
    /// The bugs to plant: all, laws, none, or names with commas between [default: all, or laws with --no-model]
    #[arg(long, value_name = "NAMES", long_help = bugs_help())]
    bugs: Option<String>,
    /// Run only the shop, on 127.0.0.1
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

fn names() -> Vec<clap::builder::PossibleValue> {
    Bug::value_variants().iter().filter_map(ValueEnum::to_possible_value).collect()
}

fn bugs_help() -> String {
    let lines = names()
        .into_iter()
        .map(|bug| format!("\n- {}: {}", bug.get_name(), bug.get_help().cloned().unwrap_or_default()));
    format!(
        "The bugs to plant: all (the twelve for the model), laws (the default with --no-model), none, or some of these with commas between:{}",
        lines.collect::<String>()
    )
}

fn parse_bugs(list: &str) -> Result<Vec<Bug>> {
    let parse = |name: &str| {
        Bug::from_str(name, true).map_err(|_| {
            Error::input(format!("the shop has no bug `{name}`"))
                .fix(suggest(name, names().iter().map(|bug| bug.get_name())))
        })
    };
    match list {
        "all" => Ok(Bug::for_the_model()),
        "laws" => Ok(Bug::for_the_laws()),
        "none" | "" => Ok(Vec::new()),
        names => names.split(',').map(str::trim).map(parse).collect(),
    }
}

pub fn run(mut options: Options) -> Result<Exit> {
    let list =
        options.bugs.take().unwrap_or_else(|| if options.campaign.setup.no_model { "laws" } else { "all" }.to_owned());
    let bugs = parse_bugs(&list)?;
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
    let stop = Stop::on_signals()?;
    let folder = options.campaign.folder(&stop)?;
    let files = folder.path.join("shop");
    demo::write_files(&files)?;
    let env = vec![("SHOP_BUGS".to_owned(), list)];
    let caller = Caller { stop, env, ..Caller::default() };
    Ok(options.campaign.run(Config::load(&files.join("tlafuzz.toml"))?, folder, caller)?.verdict().exit())
}
