//! A model as a TLA+ module and its cfg.

use base::text::wrapped;
use itertools::Itertools;

use super::formula::{Term, Test};
use super::model::{Change, Entry, Model, Part, Rule, Update};
use super::tla_formula::{EXISTS, Notation, braces, quoted};
use super::vocabulary::{GONE, Nature, Sort, Type, Value, Variable};

pub const NAME: &str = "Api";
const WIDTH: usize = 110;

impl Model {
    /// `preface` is the comment at its top, and `comments` gives the lines over an action.
    pub fn module(&self, preface: &str, comments: impl Fn(&Rule) -> Vec<String>) -> String {
        let actions = self.rules.iter().map(|rule| comment(&comments(rule).join("\n")) + &self.action(rule));
        let actions = String::from_iter(actions);
        let definitions = self.definitions.iter().map(|(variable, term)| {
            let Variable { name, index, .. } = &self.vocabulary.variables[*variable];
            let member = index.map(|sort| self.vocabulary.sorts[sort].noun.clone());
            let head = member.as_ref().map_or_else(|| name.clone(), |member| format!("{name}({member})"));
            format!("{head} == {}\n\n", Notation::new(self, member).term(term))
        });
        let definitions = String::from_iter(definitions);
        let mut text = format!("---- MODULE {NAME} ----\n{}EXTENDS Integers, FiniteSets\n\n", comment(preface));
        text += &self.declarations();
        text +=
            &conjunction("Init", self.variables().map(|it| format!("{} = {}", it.name, self.initial(it))).collect());
        if let Some(status) = self.vocabulary.sorts.iter().find_map(|sort| sort.status) {
            let absent = self.vocabulary.words(status)[..=GONE as usize].iter().map(|word| quoted(word));
            text += &format!("{EXISTS}(s) == s \\notin {}\n\n", braces(absent));
        }
        text += &(definitions + &actions + &self.next() + "\nSpec == Init /\\ [][Next]_vars\n\n");
        if !self.bounds.is_empty() {
            text += "\\* These bounds are the model's, and not the service's. A trace ends where it leaves them.\n";
            text += &conjunction("Bounds", self.bounds.iter().map(|bound| self.bound(*bound)).collect());
        }
        text + &conjunction("TypeOK", self.variables().map(|it| self.typing(it)).collect()) + "====\n"
    }

    pub fn cfg(&self) -> String {
        let sets = self.constants().map(|sort| format!("CONSTANT {} = {}\n", sort.name, braces(sort.members.clone())));
        let bounds = if self.bounds.is_empty() { "" } else { "CONSTRAINT Bounds\n" };
        format!("SPECIFICATION Spec\n{}{bounds}INVARIANT TypeOK\n", String::from_iter(sets))
    }

    fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.declared.iter().map(|variable| &self.vocabulary.variables[*variable])
    }

    fn constants(&self) -> impl Iterator<Item = &Sort> {
        self.vocabulary.sorts.iter().filter(|sort| !sort.is_quoted)
    }

    fn declarations(&self) -> String {
        let constants = self.constants().map(|sort| &sort.name).join(", ");
        let mut text = if constants.is_empty() { String::new() } else { format!("CONSTANTS {constants}\n\n") };
        for sort in self.vocabulary.sorts.iter().filter(|sort| sort.is_quoted) {
            text += &format!("{} == {}\n\n", sort.name, braces(sort.members.iter().map(|it| quoted(it))));
        }
        let width = self.variables().map(|it| it.name.len() + 1).max().unwrap_or(0);
        let lines = self.variables().enumerate().map(|(place, it)| {
            let name = format!("{}{}", it.name, if place + 1 < self.declared.len() { "," } else { "" });
            let about = match (it.nature, it.index.map(|sort| &self.vocabulary.sorts[sort].noun)) {
                (Nature::Status, Some(noun)) => format!("where each {noun} is in its life"),
                (_, Some(noun)) => format!("each {noun}'s {}", it.label.replace('`', "")),
                (_, None) => it.label.replace('`', ""),
            };
            format!("    {name:width$}  {}", comment(&about))
        });
        text + &format!("VARIABLES\n{}\nvars == {}\n\n", String::from_iter(lines), tuple(self.variables(), 8))
    }

    fn initial(&self, variable: &Variable) -> String {
        let notation = Notation::new(self, None);
        let value = |member: Value| notation.value(&variable.kind, variable.initial[member as usize]);
        let Some(sort) = variable.index else { return value(0) };
        let others = self.vocabulary.members(sort).filter(|member| value(*member) != value(0));
        let cases =
            others.map(|it| format!("IF x = {} THEN {} ELSE ", notation.value(&Type::Member(sort), it), value(it)));
        format!("[x \\in {} |-> {}{}]", self.vocabulary.sorts[sort].name, String::from_iter(cases), value(0))
    }

    fn typing(&self, variable: &Variable) -> String {
        let name = |sort: &usize| &self.vocabulary.sorts[*sort].name;
        let range = match &variable.kind {
            Type::Flag => "BOOLEAN".to_owned(),
            Type::Count => "Int".to_owned(),
            Type::Word(words) => braces(words.iter().map(|word| quoted(word))),
            Type::Member(sort) => format!("{} \\cup {{\"none\"}}", name(sort)),
            Type::Set(sort) => format!("SUBSET {}", name(sort)),
        };
        self.for_each(variable, |entry| format!("{entry} \\in {range}"))
    }

    fn bound(&self, (variable, least, most): (usize, Value, Value)) -> String {
        self.for_each(&self.vocabulary.variables[variable], |entry| format!("{entry} >= {least} /\\ {entry} <= {most}"))
    }

    fn for_each(&self, Variable { name, index, .. }: &Variable, claim: impl Fn(&str) -> String) -> String {
        match index {
            Some(sort) => {
                format!("\\A x \\in {} : {}", self.vocabulary.sorts[*sort].name, claim(&format!("{name}[x]")))
            }
            None => claim(name),
        }
    }

    pub fn notation(&self, rule: &Rule) -> Notation<'_> {
        Notation::new(self, rule.head.params.iter().map(|param| param.name.clone()))
    }

    fn action(&self, rule: &Rule) -> String {
        let notation = self.notation(rule);
        let mut lines = Vec::from_iter(rule.guard.iter().map(|test| notation.test(test)));
        lines.extend(rule.updates.iter().map(|update| self.update(&notation, rule, update)));
        let kept = self.declared.iter().filter(|it| rule.updates.iter().all(|update| update.variable != **it));
        let kept = Vec::from_iter(kept.map(|variable| &self.vocabulary.variables[*variable]));
        match kept.len() {
            0 => {}
            _ if rule.updates.is_empty() => lines.push("UNCHANGED vars".to_owned()),
            _ => lines.push(format!("UNCHANGED {}", tuple(kept, 17))),
        }
        let Some(picked) = rule.head.slot_of(Part::Picked).map(|slot| &rule.head.params[slot]) else {
            return conjunction(&call(rule), lines);
        };
        let set = &self.vocabulary.sorts[picked.sort].name;
        format!("{} == \\E {} \\in {set} :\n{}\n", call(rule), picked.name, bullets(&lines))
    }

    fn update(&self, notation: &Notation, rule: &Rule, Update { variable, entry, change }: &Update) -> String {
        let Variable { name, index, kind, .. } = &self.vocabulary.variables[*variable];
        let at = match entry {
            Entry::Only => None,
            Entry::At(term) => Some(term.clone()),
            Entry::Each => index.map(|sort| Term::Name(rule.head.params.len(), sort)),
        };
        let (place, old) = (at.as_ref().map(|at| notation.term(at)).unwrap_or_default(), Term::cell(*variable, at));
        let notation = Notation { own: matches!(entry, Entry::At(_)).then(|| old.clone()), ..notation.clone() };
        let (choice, value) = match change {
            Change::OneOf(values) => (format!("\\E s \\in {} : ", notation.values(kind, values)), "s".to_owned()),
            Change::Cases(cases) => {
                let otherwise = |rest: String, (tests, value): &(Vec<Test>, Term)| match notation.typed(value, kind) {
                    value if tests.is_empty() => value,
                    value => format!("IF {} THEN {value} ELSE {rest}", notation.all(tests)),
                };
                (String::new(), cases.iter().rfold(notation.term(&old), otherwise))
            }
        };
        let (start, end) = match (entry, index) {
            (Entry::Each, Some(sort)) => (format!("[{place} \\in {} |->", self.vocabulary.sorts[*sort].name), "]"),
            (Entry::At(_), _) => (format!("[{name} EXCEPT ![{place}] ="), "]"),
            _ => return format!("{choice}{name}' = {value}"),
        };
        let start = format!("{choice}{name}' = {start}");
        format!("{start}{}{value}{end}", if start.len() + value.len() > WIDTH { "\n           " } else { " " })
    }

    fn next(&self) -> String {
        let mut text = "Next ==\n".to_owned();
        for rule in &self.rules {
            let params = rule.head.params.iter().filter(|param| param.part != Part::Picked);
            let sets = params.map(|it| format!("{} \\in {}", it.name, self.vocabulary.sorts[it.sort].name)).join(", ");
            let exists = if sets.is_empty() { sets } else { format!("\\E {sets} : ") };
            text += &format!("    \\/ {exists}{}\n", call(rule));
        }
        if self.rules.iter().all(|rule| !rule.guard.is_empty()) {
            text += "    \\/ UNCHANGED vars    \\* so that TLC sees no deadlock once all is used up\n";
        }
        text
    }
}

fn call(Rule { head, .. }: &Rule) -> String {
    let params = head.params.iter().filter(|param| param.part != Part::Picked).map(|param| &param.name).join(", ");
    if params.is_empty() { head.name.clone() } else { format!("{}({params})", head.name) }
}

fn bullets(lines: &[String]) -> String {
    lines.iter().map(|line| format!("    /\\ {line}\n")).collect()
}

fn conjunction(head: &str, lines: Vec<String>) -> String {
    match lines.as_slice() {
        [only] if !only.contains('\n') => format!("{head} == {only}\n\n"),
        _ => format!("{head} ==\n{}\n", bullets(&lines)),
    }
}

/// For a tuple that starts in the column `indent`.
fn tuple<'a>(variables: impl IntoIterator<Item = &'a Variable>, indent: usize) -> String {
    let names = variables.into_iter().map(|it| &it.name).join(", ");
    format!("<<{}>>", wrapped(&names, WIDTH - indent).join(&format!("\n{:indent$}  ", "")))
}

fn comment(text: &str) -> String {
    let lines = text.lines().flat_map(|line| wrapped(&harmless(line), WIDTH));
    lines.map(|line| format!("\\* {line}").trim_end().to_owned() + "\n").collect()
}

/// Text that can neither leave its comment nor begin or end a module.
fn harmless(text: &str) -> String {
    let kept = text.chars().map(|it| if it.is_ascii_graphic() || it == ' ' { it } else { '?' });
    String::from_iter(kept).replace("--", "-?").replace("==", "=?").replace("(*", "(?").replace("*)", "?)")
}
