//! The starter model as TLA+.

use super::names::line;
use super::selection::Deed;
use super::starter_model::{Action, Lifecycle, Starter};
use itertools::Itertools;

pub const NAME: &str = "Api";

const PREFACE: &str = r#"\* A first model, made from an OpenAPI document. It knows what can be made and deleted, and no business rule.
\* An action's guard says when the service may say yes: a success where it is false is a finding.
\*
\* To tighten it, take one action at a time:
\*   1. Narrow its guard to the real rule, for example from  # "none"  to  = "made".
\*      Add variables for what the rule depends on, such as who owns a thing.
\*   2. Once the guard is exact, remove the action's may_refuse in tlafuzz.toml: a wrong refusal is then a finding too.
\*   3. Define an operator for what a response shows, and compare the two with the action's expect.
"#;

impl Starter<'_> {
    pub fn module(&self) -> String {
        let mut text = format!("---- MODULE {NAME} ----\n{PREFACE}\n");
        let constants: Vec<_> = self.constants().into_iter().map(|(set, _)| set).collect();
        if !constants.is_empty() {
            text += &format!("CONSTANTS {}\n\n", constants.join(", "));
        }
        text += match self.lifecycles.is_empty() {
            true => "\\* No operation makes what another needs, so the state is only the last write that succeeded.\n",
            false => {
                "\\* Where each thing is in its life. The name of an action means that it was the last to succeed.\n"
            }
        };
        let variables = self.variables().join(", ");
        text += &format!("VARIABLES {variables}\nvars == <<{variables}>>\n\n");
        text.extend(self.enums.iter().map(|(set, values)| format!("{set} == {}\n\n", strings(values))));
        text += &conjunction("Init", self.about_each(|it| self.initial(it), "lastWrite = \"none\""));
        if self.lifecycles.iter().any(|it| it.can_be_deleted) {
            text += "\\* A write that succeeds may have brought a deleted thing back. If none does, guard the writes instead.\n";
            text += "Revived(old) == IF old = \"deleted\" THEN \"made\" ELSE old\n\n";
        }
        text.extend(self.actions.iter().map(|action| self.definition(action)));
        text += "Next ==\n";
        for action in &self.actions {
            let bounds: Vec<_> = action.params.iter().map(|(param, set)| format!("{param} \\in {set}")).collect();
            let exists = if bounds.is_empty() { String::new() } else { format!("\\E {} : ", bounds.join(", ")) };
            text += &format!("    \\/ {exists}{}\n", call(action));
        }
        if self.actions.iter().all(|action| action.pick.kind.is_some()) {
            text += "    \\/ UNCHANGED vars    \\* so that TLC sees no deadlock once all is made\n";
        }
        text += "\nSpec == Init /\\ [][Next]_vars\n\n";
        let writes = self.actions.iter().filter(|action| is_write(action)).map(|action| action.name.as_str());
        let last_write = format!("lastWrite \\in {}", strings(["none"].into_iter().chain(writes)));
        text + &conjunction("TypeOK", self.about_each(|it| self.typed(it), &last_write)) + "====\n"
    }

    pub fn cfg(&self) -> String {
        let sets = self.constants().into_iter().map(|(set, members)| format!("CONSTANT {set} = {{{members}}}\n"));
        format!("SPECIFICATION Spec\n{}INVARIANT TypeOK\n", sets.collect::<String>())
    }

    fn constants(&self) -> Vec<(&str, String)> {
        let users = self.actions.iter().any(|action| action.has_user).then(|| ("Users", "user1, user2".to_owned()));
        users.into_iter().chain(self.lifecycles.iter().map(|it| (it.set.as_str(), it.members.join(", ")))).collect()
    }

    fn variables(&self) -> Vec<String> {
        self.about_each(|it| it.variable.clone(), "lastWrite")
    }

    fn about_each(&self, about: impl Fn(&Lifecycle) -> String, with_none: &str) -> Vec<String> {
        if self.lifecycles.is_empty() {
            vec![with_none.to_owned()]
        } else {
            self.lifecycles.iter().map(about).collect()
        }
    }

    fn bounds(&self, lifecycle: &Lifecycle) -> Vec<String> {
        let chain = self.chain(lifecycle.kind.chain.last().copied());
        chain.iter().map(|it| format!("{} \\in {}", it.param, it.set)).collect()
    }

    fn initial(&self, lifecycle: &Lifecycle) -> String {
        let nest = |inner: String, bound: &String| format!("[{bound} |-> {inner}]");
        format!("{} = {}", lifecycle.variable, self.bounds(lifecycle).iter().rfold("\"none\"".to_owned(), nest))
    }

    fn typed(&self, lifecycle: &Lifecycle) -> String {
        let states = ["none", "made"].into_iter().chain(lifecycle.verbs.iter().map(String::as_str));
        let states = strings(states.chain(lifecycle.can_be_deleted.then_some("deleted")));
        format!("\\A {} : {} \\in {states}", self.bounds(lifecycle).join(", "), self.state(lifecycle))
    }

    fn state(&self, lifecycle: &Lifecycle) -> String {
        format!("{}{}", lifecycle.variable, self.index(lifecycle))
    }

    fn definition(&self, action: &Action) -> String {
        let (chain, deed) = (self.chain(action.pick.kind), action.pick.deed);
        let (mut comment, mut lines) = (format!("\\* {}\n", harmless(&line(action.operation))), Vec::new());
        match (chain.as_slice(), deed) {
            ([parents @ .., own], Deed::Make) => {
                lines.extend(parents.last().map(|parent| format!("{} # \"none\"", self.state(parent))));
                lines.push(format!("{} = \"none\"", self.state(own)));
            }
            ([.., own], Deed::Read) if own.stays_deleted => {
                comment +=
                    "\\* Claims that a deleted thing is gone. If the service only marks it, allow \"deleted\".\n";
                lines.push(format!("{} \\notin {{\"none\", \"deleted\"}}", self.state(own)));
            }
            ([.., own], _) => {
                if deed == Deed::Read && own.can_be_deleted {
                    comment += "\\* If a deleted thing is really gone, rule out \"deleted\" here too.\n";
                }
                lines.push(format!("{} # \"none\"", self.state(own)));
            }
            ([], _) => {}
        }
        let mut unchanged = self.variables();
        for (depth, lifecycle) in chain.iter().enumerate().filter(|_| is_write(action)) {
            let next = match deed {
                _ if lifecycle.verbs.contains(&action.name) => format!("\"{}\"", action.name),
                Deed::Make if depth + 1 == chain.len() => "\"made\"".to_owned(),
                Deed::Delete if depth + 1 == chain.len() => "\"deleted\"".to_owned(),
                _ if lifecycle.can_be_deleted => "Revived(@)".to_owned(),
                _ => continue,
            };
            let variable = &lifecycle.variable;
            lines.push(format!("{variable}' = [{variable} EXCEPT !{} = {next}]", self.index(lifecycle)));
            unchanged.retain(|other| other != variable);
        }
        if self.lifecycles.is_empty() && is_write(action) {
            lines.push(format!("lastWrite' = \"{}\"", action.name));
        } else if unchanged == self.variables() {
            lines.push("UNCHANGED vars".to_owned());
        } else if !unchanged.is_empty() {
            lines.push(format!("UNCHANGED <<{}>>", unchanged.join(", ")));
        }
        comment + &conjunction(&call(action), lines)
    }
}

fn is_write(action: &Action) -> bool {
    !matches!(action.pick.deed, Deed::Read | Deed::OtherRead)
}

fn call(action: &Action) -> String {
    let params: Vec<_> = action.params.iter().map(|(param, _)| param.as_str()).collect();
    if params.is_empty() { action.name.clone() } else { format!("{}({})", action.name, params.join(", ")) }
}

fn conjunction(head: &str, lines: Vec<String>) -> String {
    match lines.as_slice() {
        [only] => format!("{head} == {only}\n\n"),
        _ => format!("{head} ==\n{}\n", lines.iter().map(|line| format!("    /\\ {line}\n")).collect::<String>()),
    }
}

fn strings(values: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("{{{}}}", values.into_iter().map(|value| format!("\"{}\"", value.as_ref())).join(", "))
}

/// Text that can neither leave its comment nor begin or end a module.
fn harmless(text: &str) -> String {
    let kept = text.chars().map(|c| if c.is_ascii_alphanumeric() || " /{}._:-".contains(c) { c } else { '?' });
    kept.collect::<String>().replace("--", "-?")
}
