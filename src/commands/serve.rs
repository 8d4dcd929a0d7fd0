//! `tlafuzz serve`.

use std::net::{IpAddr, Ipv4Addr, TcpListener};

use base::error::{Error, Exit, Result};
use base::stop::Stop;

use super::spec_options::SpecOptions;
use crate::config::SearchSettings;
use crate::model::server;
use crate::report::say;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  tlafuzz serve --spec Jobs.tla --port 2023")]
pub struct Options {
    #[command(flatten)]
    model: SpecOptions,
    /// 0 takes any free port
    #[arg(long, default_value_t = 2023)]
    port: u16,
    /// The address to listen on. The server has no authentication
    #[arg(long, alias = "bind", default_value_t = Ipv4Addr::LOCALHOST.into())]
    host: IpAddr,
    /// With a mapping: a record that the model forbids is a violation, instead of being skipped
    #[arg(long)]
    judge: bool,
}

pub fn run(options: &Options) -> Result<Exit> {
    let stop = Stop::on_signals()?;
    let (space, internal) = options.model.open(None, SearchSettings::default().model_cache_mb, &stop)?;
    if options.judge && space.mapping.is_none() {
        return Err(Error::input("--judge is for the records of a mapping").fix("give --map, or set `model.map`"));
    }
    let cannot_listen = |cause| {
        Error::unusable(format!("cannot listen on {}:{}: {cause}", options.host, options.port))
            .fix("choose another --port")
    };
    let listener = TcpListener::bind((options.host, options.port)).map_err(cannot_listen)?;

    say(format!(
        "Serving with the {} engine on http://{}",
        space.outline.engine,
        listener.local_addr().map_err(cannot_listen)?
    ));
    server::serve(listener, space, internal, options.judge, stop).map(|()| Exit::Clean)
}
