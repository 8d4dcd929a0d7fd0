//! The changes that may turn a refused request into one that succeeds, each with a cost: the lower, the likelier.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::json;

use super::candidate::{Candidate, Edit};
use super::values::{generated, harmless, hinted, reshaped};
use crate::api::generate::strings::realistic;
use crate::api::hypotheses::{LIKELY, Samples};
use crate::api::refusals::{Complaint, values_named_in};
use crate::api::slots::Slot;
use crate::api::spelling::plain;
use crate::api::{ApiMap, DataStyle, envelopes, names};
use crate::openapi::{members, pointer_step};
use crate::secrets::mask;
use crate::trace::{Input, Json, Rng, Source};

#[derive(Clone, Debug)]
pub struct Repair {
    pub cost: u32,
    pub edits: Vec<Edit>,
}

/// A refused request, and what is known that could help.
pub struct Refused<'a> {
    pub api: &'a ApiMap,
    pub index: usize,
    pub candidate: &'a Candidate,
    /// Those of its input that the config does not pin.
    pub slots: &'a [Slot],
    pub complaints: &'a [Complaint],
    /// The pointers of the path's parameters that named a live entity.
    pub live: &'a [String],
    /// The status says that something was not found.
    pub is_missing: bool,
    pub samples: &'a Samples,
    /// By operation: the requests that have succeeded.
    pub working: &'a BTreeMap<usize, Vec<Candidate>>,
}

fn ranked(edits: impl IntoIterator<Item = Edit>, first: u32, step: u32) -> impl Iterator<Item = Repair> {
    edits.into_iter().zip(0..).map(move |(edit, rank)| Repair { cost: first + rank * step, edits: vec![edit] })
}

impl Refused<'_> {
    /// The slots that the complaints are about, each with its place among those of its complaint.
    pub fn blamed(&self) -> Vec<(u32, &Slot, &Complaint)> {
        let each = self
            .complaints
            .iter()
            .flat_map(|it| (0..).zip(it.blamed(self.slots)).map(move |(rank, slot)| (rank, slot, it)));
        each.collect()
    }

    pub fn repairs(&self, rng: &mut Rng) -> Vec<Repair> {
        let (blamed, mut all, mut firsts) = (self.blamed(), Vec::new(), Vec::new());
        for (rank, slot, complaint) in blamed.iter().unique_by(|(_, slot, it)| (&slot.pointer, &it.text)).take(12) {
            let own = self.of_slot(slot, Some(complaint), rng);
            firsts.extend(
                own.iter().min_by_key(|it| it.cost).filter(|_| *rank == 0).into_iter().flat_map(|it| it.edits.clone()),
            );
            all.extend(own.into_iter().map(|it| Repair { cost: it.cost + 2 * rank, ..it }));
        }
        firsts.dedup_by(|a, b| a.pointer() == b.pointer());
        all.extend((firsts.len() > 1).then_some(Repair { cost: 0, edits: firsts }));
        all.splice(..0, self.complaints.iter().flat_map(|it| self.undocumented(it, rng)).collect_vec());
        // An example may have been refused only for the marker that was put into it.
        let is_example = |slot: &&Slot| {
            slot.value.as_ref().is_some_and(|it| !it.is_object() && members(&slot.flat["examples"]).contains(it))
        };
        let examples = self
            .slots
            .iter()
            .filter(is_example)
            .filter(|it| !it.is_in("path") && !self.candidate.input.is_fixed(&it.pointer));
        let edits = Vec::from_iter(examples.filter_map(|it| Some(Edit::Fix(it.pointer.clone(), it.value.clone()?))));
        all.extend((!edits.is_empty()).then_some(Repair { cost: 0, edits }));
        // Whatever is blamed first, a made-up id is unlikely to do.
        let unbound = self
            .slots
            .iter()
            .filter(|it| it.value.is_some() && self.api.looks_like_a_reference(it) && !self.is_bound(it));
        all.extend(
            unbound
                .flat_map(|slot| self.references(slot, rng).into_iter().take(3))
                .map(|it| Repair { cost: it.cost + 3, ..it })
                .collect_vec(),
        );
        let doubt = if blamed.is_empty() { 2 } else { 10 };
        all.extend(self.blind(rng).into_iter().map(|it| Repair { cost: it.cost + doubt, ..it }));
        all
    }

    /// Where nothing says which field is wrong.
    fn blind(&self, rng: &mut Rng) -> Vec<Repair> {
        let (operation, mut all) = (self.api.operation(self.index).0, Vec::new());
        let (present, absent): (Vec<_>, Vec<_>) = self.slots.iter().partition(|slot| slot.value.is_some());
        let leaves =
            Vec::from_iter(present.iter().filter(|slot| slot.is_open() || slot.flat.get("enum").is_some()).take(12));
        // A message that names no field is about one of few.
        let unplaced = self.complaints.first().filter(|_| leaves.len() <= 3 && self.blamed().is_empty());
        let unbound = leaves.iter().filter(|slot| self.api.looks_like_a_reference(slot) && !self.is_bound(slot));
        let has_unbound = unbound.clone().next().is_some();
        let references = Vec::from_iter(
            unbound.filter_map(|slot| self.references(slot, rng).into_iter().next()).flat_map(|it| it.edits),
        );
        all.extend((references.len() > 1).then_some(Repair { cost: 0, edits: references }));
        for slot in leaves.iter().filter(|slot| !slot.is_in("path") || !self.is_bound(slot) || self.is_missing) {
            let is_elsewhere = self.is_missing && !self.api.looks_like_a_reference(slot);
            let is_aside = has_unbound && !self.api.looks_like_a_reference(slot);
            let doubt = if is_elsewhere {
                6
            } else if is_aside {
                3
            } else {
                0
            } + if self.is_bound(slot) { 6 } else { 0 };
            all.extend(self.of_slot(slot, unplaced, rng).into_iter().map(|it| Repair { cost: it.cost + doubt, ..it }));
        }
        let texts =
            leaves.iter().filter(|slot| slot.is_open() && !self.is_bound(slot) && slot.flat.get("format").is_none());
        let plainer = Vec::from_iter(texts.filter_map(|slot| {
            Some(Edit::Generate(slot.pointer.clone(), plain(slot.value.as_ref()?.as_str()?).into()))
        }));
        all.extend((plainer.len() > 1).then_some(Repair { cost: 3, edits: plainer }));
        let addable = Vec::from_iter(absent.iter().filter(|slot| slot.is_in("body") || slot.is_in("query")).take(24));
        for (slot, rank) in addable.iter().zip(0..) {
            let doubt =
                if slot.is_in("body") { 2 } else { 5 } + rank / 2 + 2 * (slot.names().len() as u32).saturating_sub(1);
            all.extend(self.of_slot(slot, None, rng).into_iter().map(|it| Repair { cost: it.cost + doubt, ..it }));
        }
        let empty =
            present.iter().filter(|slot| slot.value.as_ref().is_some_and(|it| *it == json!({}) || *it == json!([])));
        let fill = |slot: &&Slot| Edit::Generate(slot.pointer.clone(), generated(slot, DataStyle::Full, rng));
        all.extend(ranked(empty.map(fill).collect_vec(), 2, 1));
        if !addable.is_empty() || present.iter().any(|slot| slot.is_in("body")) {
            let styles =
                [DataStyle::Full, DataStyle::Typical, DataStyle::Typical, DataStyle::Typical, DataStyle::Typical];
            let draws = styles.map(|style| Edit::Redraw(Box::new(self.api.document.generate(operation, style, rng))));
            all.extend(ranked(draws, 3, 3));
        }
        all
    }

    fn is_bound(&self, slot: &Slot) -> bool {
        match self.candidate.takes.get(&slot.key()) {
            None if slot.is_in("path") => self.live.contains(&slot.pointer),
            Some(source) => source.is_some(),
            None => self.api.would_refer(self.index, &self.candidate.input, &slot.key()),
        }
    }

    fn of_slot(&self, slot: &Slot, complaint: Option<&Complaint>, rng: &mut Rng) -> Vec<Repair> {
        let (pointer, says) = (|| slot.pointer.clone(), |list| complaint.is_some_and(|it| it.says(list)));
        let fix = |value: Json| Edit::Fix(pointer(), value);
        let is_sought = self.api.looks_like_a_reference(slot) || says(names::NOT_FOUND) || self.is_missing;
        let doubt = if is_sought {
            0
        } else if complaint.is_some() {
            2
        } else {
            5
        };
        let mut all =
            Vec::from_iter(self.references(slot, rng).into_iter().map(|it| Repair { cost: it.cost + doubt, ..it }));
        let told = complaint.map(|it| self.literals(slot, &it.text, rng)).unwrap_or_default();
        all.extend(ranked(self.accepted_elsewhere(slot), 1, 1));
        if self.live.contains(&slot.pointer) {
            // Only another of the entity's values, or another entity, can do better.
            let role = self.api.operation(self.index).1;
            let own =
                role.needs.iter().find(|it| *role.param(it) == slot.name()).map(|it| self.api.resources.taken_by(it));
            let cost = |repair: &Repair| match &repair.edits[..] {
                [Edit::Take(.., Some(source @ Source::Entity { field, .. }))]
                    if self.api.resource_of(source) == own =>
                {
                    field
                        .as_ref()
                        .map(|_| if self.is_missing || complaint.is_some() { repair.cost / 2 } else { repair.cost + 6 })
                }
                // The path of an entity that can be read there takes no other's id, though a small number may fit.
                [Edit::Take(..)]
                    if role.is_item
                        && own.is_some_and(|it| {
                            self.api.observations().readable.contains(&it)
                                && self.api.maker_of(it).is_some()
                                && self.api.resources.is_about(role, it)
                        }) =>
                {
                    None
                }
                [Edit::Take(..)] if self.is_missing => Some(repair.cost + 1),
                [Edit::Take(..)] => complaint.map(|_| repair.cost + 6),
                _ => None,
            };
            return all.into_iter().filter_map(|it| Some(Repair { cost: cost(&it)?, ..it })).collect();
        }
        let Some(value) = &slot.value else {
            all.extend(ranked([Edit::Generate(pointer(), generated(slot, DataStyle::Minimal, rng))], 1, 0));
            all.extend(ranked(self.literals(slot, slot.description(), rng).into_iter().take(1).map(fix), 2, 0));
            return all;
        };
        if !slot.is_required && !slot.is_in("path") {
            all.extend(ranked([Edit::Drop(pointer())], if says(names::UNWANTED) { 0 } else { 4 }, 0));
        }
        all.extend(ranked(told.into_iter().take(5).map(fix), 0, 1));
        all.extend(ranked(complaint.map(|it| hinted(slot, value, it, rng)).unwrap_or_default(), 1, 1));
        all.extend(ranked(self.literals(slot, slot.description(), rng).into_iter().take(6).map(fix), 1, 1));
        let given =
            ["enum", "examples"].into_iter().flat_map(|key| members(&slot.flat[key])).chain(slot.flat.get("default"));
        let given = given.filter(|it| *it != value && !it.is_null()).take(8).map(|it| harmless(it.clone(), slot, rng));
        all.extend(ranked(given.map(fix).collect_vec(), 2, 1));
        if self.is_bound(slot) && !slot.is_in("path") {
            all.extend(ranked([Edit::Take(pointer(), value.clone(), slot.key(), None)], 2, 0));
        }
        all.extend(ranked(
            reshaped(slot, value, rng),
            if self.api.looks_like_a_reference(slot) && !all.is_empty() { 8 } else { 3 },
            1,
        ));
        if slot.is_required && !slot.is_in("path") && complaint.is_some() {
            all.extend(ranked([Edit::Drop(pointer())], if says(names::UNWANTED) { 2 } else { 9 }, 0));
        }
        all
    }

    /// What other operations have taken under the same name, where generated data was not good enough for them.
    fn accepted_elsewhere(&self, slot: &Slot) -> Vec<Edit> {
        let inputs = self
            .working
            .iter()
            .filter(|(other, _)| **other != self.index)
            .filter_map(|(_, all)| Some(&all.last()?.input));
        let edit = |input: &Input| {
            let value = input.body.pointer(slot.pointer.strip_prefix("/body").filter(|it| !it.is_empty())?)?.clone();
            match input.fixed.contains(&slot.pointer) {
                true => Some(Edit::Fix(slot.pointer.clone(), value)),
                false => (value.is_object() && slot.kind() == Some("object"))
                    .then(|| Edit::Generate(slot.pointer.clone(), value)),
            }
        };
        inputs.filter_map(edit).take(2).collect()
    }

    fn references(&self, slot: &Slot, rng: &mut Rng) -> Vec<Repair> {
        let mut slot = slot.clone();
        if slot.value.is_none() && slot.kind() == Some("array") {
            let member = generated(&slot, DataStyle::Minimal, rng)[0].take();
            slot = Slot { pointer: format!("{}/0", slot.pointer), value: Some(member), flat: json!({}), ..slot };
        }
        // A list of ids is blamed as a whole.
        if let Some([first, ..]) = slot.value.as_ref().map(members) {
            slot = Slot { pointer: format!("{}/0", slot.pointer), value: Some(first.clone()), flat: json!({}), ..slot };
        }
        if !slot.is_open() {
            return Vec::new();
        }
        let stand_in =
            slot.value.clone().filter(|it| !it.is_null()).unwrap_or_else(|| generated(&slot, DataStyle::Minimal, rng));
        let current = self.candidate.takes.get(&slot.key()).cloned().flatten();
        let all = self
            .api
            .hypotheses(self.index, &slot, self.samples)
            .into_iter()
            .filter(|(_, it)| Some(it) != current.as_ref());
        let repair = |((score, source), rank): ((u32, Source), u32)| Repair {
            cost: rank + if score >= LIKELY { 0 } else { 2 + rank / 2 },
            edits: vec![Edit::Take(slot.pointer.clone(), stand_in.clone(), slot.key(), Some(source))],
        };
        all.zip(0..10).map(repair).collect()
    }

    /// The values that a text names, but for those that were sent and the names of fields.
    fn literals(&self, slot: &Slot, text: &str, rng: &mut Rng) -> Vec<Json> {
        let is_ours = |value: &str| {
            self.slots.iter().any(|it| {
                value.rsplit('.').next() == Some(&it.name()) || it.value.as_ref().is_some_and(|sent| sent == value)
            })
        };
        let typed = |text: String| match slot.value.as_ref().map_or(slot.kind() == Some("integer"), Json::is_number) {
            true => text.parse::<i64>().ok().map(Json::from),
            false => Some(text.into()),
        };
        let is_scalar = slot.value.as_ref().map_or(slot.is_open(), |it| it.is_string() || it.is_number());
        let is_scalar = is_scalar && slot.flat.get("const").or(slot.flat.get("x-tagged")).is_none();
        let named = values_named_in(text).into_iter().filter(|it| {
            is_scalar
                && !is_ours(it)
                && mask(it) == *it
                && !it.starts_with(['^', '['])
                && !it.contains(['{', '"', '\\'])
        });
        let is_listed = |it: &String| slot.flat.get("enum").is_none_or(|all| members(all).iter().any(|own| own == it));
        named.sorted_by_key(|it| !is_listed(it)).filter_map(typed).map(|it| harmless(it, slot, rng)).collect()
    }

    /// A field that the service asks for, and the document does not have.
    fn undocumented(&self, complaint: &Complaint, rng: &mut Rng) -> Vec<Repair> {
        let (input, noun) = (&self.candidate.input, self.api.envelope(self.index));
        let is_placed = !complaint.path.is_empty()
            && !complaint.blamed(self.slots).is_empty()
            && values_named_in(&complaint.text).is_empty();
        if is_placed
            || !complaint.says(names::LACKING)
            || self.api.operation(self.index).0.method.is_safe()
            || input.body.is_array() && !input.body[0].is_object()
        {
            return Vec::new();
        }
        let is_field = |name: &String| {
            name.chars().all(|it| it.is_alphanumeric() || it == '_') && name.contains(char::is_lowercase)
        };
        let quoted = Vec::from_iter(values_named_in(&complaint.text).into_iter().filter(is_field).rev());
        let names = if quoted.is_empty() { Vec::from_iter(complaint.path.last().cloned()) } else { quoted }.into_iter();
        let holder = envelopes::pointer_to_fields(&input.body, noun);
        let is_new = |name: &String| self.slots.iter().all(|it| it.name() != *name) && name != "body";
        // What looks like an envelope may be a field like any other.
        let holders = Vec::from_iter(input.body.is_object().then(String::new).into_iter().chain([holder]).dedup());
        let pointers = holders
            .iter()
            .cartesian_product(names.filter(is_new).take(2).collect_vec())
            .map(|(holder, name)| format!("/body{holder}/{}", pointer_step(&name)));
        let edits = pointers.flat_map(|it| {
            [realistic("slug", rng).into(), json!([realistic("slug", rng)]), json!({})]
                .map(|value| Edit::Generate(it.clone(), value))
        });
        ranked(edits.collect_vec(), 0, 2).collect()
    }
}
