//! Whole campaigns on a driver that knows no HTTP.

use super::replay::{Replayer, Standing};
use super::settings::{Settings, StrategyKind};
use crate::findings::Policy;
use crate::testing::campaign;
use crate::testing::toy::{Toy, bare_counter, trace};

#[test]
fn a_campaign_finds_shrinks_and_replays_a_bug_with_a_model_or_without() {
    let (modelled, bare) = (Toy::with_model(Some(3)), bare_counter(3));
    for (setup, strategy) in
        [(&modelled.setup, StrategyKind::Planned), (&bare, StrategyKind::Planned), (&bare, StrategyKind::Random)]
    {
        let (summary, cases) = campaign(setup, 2_000, Settings { strategy, ..Settings::default() });
        let ([finding], [.., case]) = (&summary.findings[..], &cases[..]) else { panic!("{:?}", summary.findings) };
        assert_eq!(case.trace, trace("Up Up Up Clear"));
        assert!(finding.count > 1 && !finding.flaky && summary.shrink_requests > 0 && summary.untested.is_none());
        // Only a model sends what is forbidden.
        assert_eq!(summary.actions["Clear"].refused > 0, setup.model().is_some());
        let replayed = Replayer::open(setup, Policy::of(&setup.config)).unwrap().replay(&case.file(), 1).unwrap();
        assert!(matches!(replayed.standing, Standing::Fails(cases) if cases[0].finding.id == finding.id));
    }
}

#[test]
fn races_and_restarts_reach_every_state_and_raise_no_alarm() {
    let (summary, _) =
        campaign(&Toy::new().setup, 1_000, Settings { concurrency: 2, restarts: true, ..Settings::default() });
    assert!(summary.findings.is_empty() && summary.groups > 0 && summary.restarts > 0, "{summary:?}");
    assert_eq!(summary.model.states, 7);
}
