//! Why a law cannot be put to the test on a resource.

use reqwest::Method;

use crate::api::{Effect, Purpose, Role, is_if_match};
use crate::drivers::ApiMap;
use crate::openapi::Operation;
use crate::trace::Law;

/// For each law, what stands in its way whatever the search does.
pub fn obstacles(
    api: &ApiMap,
    resource: usize,
    (has_races, has_restarts): (bool, bool),
) -> Vec<(Law, Option<&'static str>)> {
    let (resources, config) = (&api.resources, &api.config);
    let kind = &resources.all[resource];
    let offered = || api.offered.iter().map(|index| (*index, api.operation(*index)));
    let writes = |test: &dyn Fn(usize, &Operation) -> bool| {
        let is_write =
            |role: &Role| role.effect != Effect::Read && (resources.is_about(role, resource) || role.makes(resource));
        offered().any(|(index, (operation, role))| is_write(role) && test(index, operation))
    };
    let has = |method: Method| writes(&|_, operation| operation.method == method);
    let lists = Vec::from_iter(kind.lists.iter().filter(|list| api.offered.contains(list)));
    let options = |purpose| lists.iter().any(|list| api.list_options(**list).iter().any(|it| it.purpose == purpose));
    let is_nested = offered()
        .any(|(_, (_, role))| role.needs.len() > 1 && role.needs.last().is_some_and(|it| it.resource == resource));
    let needs = |is_met: bool, lack| (!is_met).then_some(lack);
    let unreadable = needs(kind.read.is_some(), "no read");
    let unlisted = needs(!kind.lists.is_empty(), "no list")
        .or(needs(!lists.is_empty(), "no reset, so its list by POST is held back"));
    let obstacle = |law| {
        let common = needs(config.detect.checks(law), "switched off")
            .or(needs(offered().any(|(_, (_, role))| role.makes(resource)), "no reset, so none is made"));
        common.or(match law {
            Law::ReadYourWrite | Law::Neighbours => unreadable,
            Law::RefusedWrite => unreadable.and(unlisted),
            Law::PartialUpdate => unreadable.or(needs(has(Method::PATCH), "no PATCH")),
            Law::IdempotentPut => unreadable.or(needs(has(Method::PUT), "no PUT")),
            Law::ReadOnly => {
                unreadable.or(needs(writes(&|index, _| !api.read_only(index).is_empty()), "no readOnly field"))
            }
            Law::StaleVersion => {
                unreadable.or(needs(writes(&|_, it| it.params.iter().any(|it| is_if_match(&it.name))), "no If-Match"))
            }
            Law::Deleted => unreadable.or(needs(has(Method::DELETE), "no DELETE")),
            Law::Orphans | Law::WrongParent => unreadable.or(needs(is_nested, "no parent in its path")),
            Law::ListAgrees | Law::ListComplete => unlisted.or(unreadable),
            Law::Pages => unlisted.or(needs(options(Purpose::PageSize), "no page size")),
            Law::Filter => unlisted.or(needs(options(Purpose::Other), "no filter")),
            Law::Total => unlisted.or(needs(config.target.reset.wipes() || is_nested, "no reset")),
            Law::Access => unreadable.or(needs(config.actors.len() > 1, "one actor")),
            Law::Race => needs(has_races, "no --concurrency"),
            Law::Durable => needs(has_restarts, "no --restarts").or(unreadable),
        })
    };
    Law::all().map(|law| (law, obstacle(law))).collect()
}
