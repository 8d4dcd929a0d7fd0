//! The order in which findings are listed: the one that harms users most comes first.

use std::cmp::Reverse;

use super::finding::Finding;
use crate::trace::{Kind, Severity};

/// The laws whose violation loses data, or gives someone what is not theirs.
pub const GRAVEST_LAWS: [&str; 9] = [
    "read_your_write",
    "stored_write",
    "partial_update",
    "neighbours",
    "durable",
    "access",
    "hidden_field",
    "wrong_parent",
    "read_only",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    LostDataOrAccess,
    WrongBehaviour,
    ErrorOnValidInput,
    ErrorOnInvalidInput,
    Schema,
    Other,
}

fn harm(finding: &Finding) -> Harm {
    let is_critical = finding.severity == Severity::Critical;
    match finding.kind {
        _ if finding.severity < Severity::High => Harm::Other,
        _ if finding.law.as_deref().is_some_and(|law| GRAVEST_LAWS.contains(&law)) => Harm::LostDataOrAccess,
        Kind::AuthenticationFailure if is_critical => Harm::LostDataOrAccess,
        kind if kind.is_conformance() => Harm::WrongBehaviour,
        Kind::LawViolation | Kind::BehaviourChange => Harm::WrongBehaviour,
        Kind::Crash => Harm::ErrorOnValidInput,
        _ if is_critical && finding.invalid_input => Harm::ErrorOnInvalidInput,
        _ if is_critical => Harm::ErrorOnValidInput,
        Kind::SchemaMismatch | Kind::ErrorResponse => Harm::Schema,
        _ => Harm::Other,
    }
}

/// Those that are waived or in the baseline come last.
pub fn rank(finding: &Finding) -> impl Ord + use<> {
    (finding.waived.is_some() || finding.in_baseline, harm(finding), Reverse(finding.severity))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lost_data_comes_first_and_what_is_excused_last() {
        let of = |kind| Finding::new(kind, "", String::new(), None);
        let law = |name: &str| Finding { law: Some(name.to_owned()), ..of(Kind::LawViolation) };
        let in_order = [
            law("access"),
            Finding { severity: Severity::High, ..law("neighbours") },
            of(Kind::AcceptedButForbidden),
            Finding { severity: Severity::High, ..law("pages") },
            of(Kind::ErrorResponse),
            Finding { invalid_input: true, ..of(Kind::ErrorResponse) },
            of(Kind::SchemaMismatch),
            of(Kind::ValidationError),
            Finding { in_baseline: true, ..law("access") },
        ];
        assert!(in_order.is_sorted_by(|one, other| rank(one) < rank(other)));
    }
}
