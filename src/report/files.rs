//! The report files of a campaign's folder.

use std::io::Write;
use std::path::Path;

use base::error::Result;
use clap::ValueEnum;

use super::data::ReportData;
use super::{dot, graph_writer, html, junit, mermaid, sarif};
use crate::graph::Queries;
use crate::store::write_with;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Html,
    Dot,
    Mermaid,
    Json,
    Junit,
    Sarif,
}

impl Format {
    pub fn file_name(self) -> &'static Path {
        Path::new(match self {
            Self::Html => "report.html",
            Self::Dot => "graph.dot",
            Self::Mermaid => "graph.mmd",
            Self::Json => "graph.json",
            Self::Junit => "junit.xml",
            Self::Sarif => "findings.sarif",
        })
    }

    pub fn by_ending(path: &Path) -> Option<Self> {
        let ending = path.extension()?.to_ascii_lowercase();
        Self::value_variants().iter().copied().find(|format| format.file_name().extension() == Some(&ending))
    }
}

/// Never writes over the file that the data came from. A file that cannot be written keeps no other from it.
pub fn write_all(data: &ReportData, folder: &Path) -> Result<()> {
    let (queries, origin) = (Queries::new(&data.graph), data.origin.canonicalize().ok());
    let files = Format::value_variants().iter().map(|format| (*format, folder.join(format.file_name())));
    files
        .filter(|(_, path)| origin.is_none() || path.canonicalize().ok() != origin)
        .map(|(format, path)| write(data, &queries, format, &path))
        .fold(Ok(()), Result::and)
}

fn write(data: &ReportData, queries: &Queries, format: Format, path: &Path) -> Result<()> {
    write_with(path, false, |out: &mut dyn Write| match format {
        Format::Html => out.write_all(html::page(data, queries).map_err(std::io::Error::other)?.as_bytes()),
        Format::Dot => out.write_all(dot::digraph(data, queries).as_bytes()),
        Format::Mermaid => out.write_all(mermaid::flowchart(data, queries).as_bytes()),
        Format::Json => graph_writer::write(data, queries, out),
        Format::Junit => junit::of_campaign(data).write(out),
        Format::Sarif => writeln!(out, "{:#}", sarif::log(data)),
    })
}
