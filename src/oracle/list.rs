//! The list of oracles.

use super::judge::{Basis, Oracle};
use super::responses::{credentials, schemas, speed, unlisted_refusal, validation};
use super::{history, remote, remote_records, repeatability, shown_states, signatures, tla};

type Maker = fn(&Basis) -> Option<Box<dyn Oracle>>;

/// Each says for itself whether it applies. The first that does gives the states, and all may find failure.
const ORACLES: &[Maker] = &[
    tla::oracle,
    signatures::oracle,
    remote::oracle,
    speed::oracle,
    repeatability::oracle,
    schemas::oracle,
    credentials::oracle,
    validation::oracle,
    unlisted_refusal::oracle,
];

const FOR_NODES: &[Maker] = &[tla::oracle, shown_states::oracle, remote_records::oracle];

pub fn oracles(basis: &Basis) -> Vec<Box<dyn Oracle>> {
    let makers = match (&basis.config.nodes, &basis.config.cluster) {
        (Some(_), _) => FOR_NODES,
        (_, Some(_)) => &[history::oracle as Maker],
        _ => ORACLES,
    };
    makers.iter().filter_map(|oracle| oracle(basis)).collect()
}
