//! Reads a TLC configuration.

use std::ops::Range;

use base::error::{Error, Result};
use indexmap::IndexSet;

use super::source_file::SourceFile;
use super::sources::TRY_TLC;
use crate::Value;

const DEEPEST: usize = 100;

/// A name as the cfg writes it, with its offset.
#[derive(Clone, Debug)]
pub struct Word(pub String, pub usize);

#[derive(Debug)]
pub enum Replacement {
    Value(Value),
    Operator(Word),
}

#[derive(Debug)]
pub struct Assignment {
    pub name: Word,
    /// Given as `[Module]`, for the name as that module has it.
    pub module: Option<Word>,
    pub replacement: Replacement,
}

#[derive(Debug, Default)]
pub struct Cfg {
    /// Every name that follows a keyword, with that keyword in the singular.
    listed: Vec<(&'static str, Word)>,
    pub assignments: Vec<Assignment>,
    /// Its model values and strings, in the order of the text.
    pub atoms: IndexSet<Value>,
}

/// Each keyword, with its plural if it takes a list.
const KEYWORDS: [(&str, &str); 15] = [
    ("CONSTANT", "CONSTANTS"),
    ("INVARIANT", "INVARIANTS"),
    ("PROPERTY", "PROPERTIES"),
    ("CONSTRAINT", "CONSTRAINTS"),
    ("ACTION_CONSTRAINT", "ACTION_CONSTRAINTS"),
    ("POSTCONDITION", "POSTCONDITIONS"),
    ("INIT", ""),
    ("NEXT", ""),
    ("SPECIFICATION", ""),
    ("VIEW", ""),
    ("SYMMETRY", ""),
    ("CHECK_DEADLOCK", ""),
    ("ALIAS", ""),
    ("TYPE", ""),
    ("TYPE_CONSTRAINT", ""),
];

/// The tokens of the sections that no engine uses, each with its keyword. It goes by the words alone, since TLC reads
/// more than `Cfg` does.
fn ignored_tokens(file: &SourceFile) -> impl Iterator<Item = (&'static str, Range<usize>)> {
    const IGNORED: [&str; 6] = ["POSTCONDITION", "SYMMETRY", "CHECK_DEADLOCK", "ALIAS", "TYPE", "TYPE_CONSTRAINT"];
    let in_sections = file.words().zip(&file.tokens).scan("", |section, (word, token)| {
        *section = keyword(word).map_or(*section, |(one, _)| one);
        Some((*section, token.clone()))
    });
    in_sections.filter(|(section, _)| IGNORED.contains(section))
}

/// What a cfg asks for and no engine does, such as `SYMMETRY Swaps`.
pub fn ignored_sections(file: &SourceFile) -> impl Iterator<Item = String> {
    let words = ignored_tokens(file).map(|(section, token)| (section, &file.text[token]));
    words
        .filter(|(_, word)| keyword(word).is_none() && *word != "FALSE")
        .map(|(section, word)| format!("{section} {word}"))
}

/// With blanks in their place. An older TLC does not know all of them.
pub fn without_ignored_sections(file: &SourceFile) -> SourceFile {
    let mut text = file.text.clone();
    ignored_tokens(file).for_each(|(_, token)| text.replace_range(token.clone(), &" ".repeat(token.len())));
    SourceFile::cfg(&file.path, &text, &file.name)
}

fn keyword(word: &str) -> Option<(&'static str, &'static str)> {
    KEYWORDS.into_iter().find(|(one, several)| word == *one || word == *several)
}

impl Cfg {
    pub fn read(file: &SourceFile) -> Result<Self> {
        let mut reader = Reader { file, next: 0, cfg: Self::default() };
        while reader.peek().is_some() {
            let Some((keyword, plural)) = reader.keyword() else { return Err(reader.expected("a keyword")) };
            if plural.is_empty() && reader.cfg.all(keyword).next().is_some() {
                return Err(reader.expected(&format!("only one {keyword}")));
            }
            reader.next += 1;
            let mut needs_one = plural.is_empty();
            while std::mem::take(&mut needs_one)
                || !plural.is_empty() && reader.peek().is_some() && reader.keyword().is_none()
            {
                let name = reader.name()?;
                match keyword {
                    "CONSTANT" => reader.assignment(name)?,
                    _ => reader.cfg.listed.push((keyword, name)),
                }
            }
        }
        Ok(reader.cfg)
    }

    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &Word> {
        self.listed.iter().filter(move |(own, _)| *own == keyword).map(|(_, name)| name)
    }
}

struct Reader<'a> {
    file: &'a SourceFile,
    next: usize,
    cfg: Cfg,
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Option<&'a str> {
        self.file.tokens.get(self.next).map(|token| &self.file.text[token.clone()])
    }

    fn offset(&self) -> usize {
        self.file.tokens.get(self.next).map_or(self.file.text.len(), |token| token.start)
    }

    fn keyword(&self) -> Option<(&'static str, &'static str)> {
        keyword(self.peek()?)
    }

    fn expected(&self, what: &str) -> Error {
        let error = self.file.error_at(self.offset(), format!("the cfg does not parse: it needs {what} here"));
        error.fix(format!("fix this line; {TRY_TLC}"))
    }

    fn takes(&mut self, token: &str) -> bool {
        let is_next = self.peek() == Some(token);
        self.next += usize::from(is_next);
        is_next
    }

    fn needs(&mut self, token: &str) -> Result<()> {
        if self.takes(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn name(&mut self) -> Result<Word> {
        let is_name = |word: &&str| word.is_ascii() && !word.starts_with('"') && word.contains(char::is_alphabetic);
        let name = Word(self.peek().filter(is_name).ok_or_else(|| self.expected("a name"))?.to_owned(), self.offset());
        self.next += 1;
        Ok(name)
    }

    fn assignment(&mut self, mut name: Word) -> Result<()> {
        while self.takes("!") {
            name.0 = format!("{}!{}", name.0, self.name()?.0);
        }
        let is_operator = self.takes("<-");
        if !is_operator {
            self.needs("=")?;
        }
        let module =
            if self.takes("[") { Some(self.name().and_then(|it| self.needs("]").map(|()| it))?) } else { None };
        let replacement =
            if is_operator { Replacement::Operator(self.name()?) } else { Replacement::Value(self.value(0)?) };
        self.cfg.assignments.push(Assignment { name, module, replacement });
        Ok(())
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        if depth < DEEPEST && self.takes("{") {
            let mut members = Vec::new();
            while !self.takes("}") {
                if !members.is_empty() {
                    self.needs(",")?;
                }
                members.push(self.value(depth + 1)?);
            }
            return Ok(Value::set(members));
        }
        let word = self.peek().unwrap_or_default();
        let value = match (word.parse::<i32>(), word.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'))) {
            (Ok(number), _) => Value::Int(number.into()),
            (_, Some(text)) => Value::Str(text.into()),
            _ if word == "TRUE" || word == "FALSE" => Value::Bool(word == "TRUE"),
            _ => {
                self.name().map_err(|_| self.expected("a value"))?;
                self.next -= 1;
                Value::Model(word.into())
            }
        };
        self.next += 1;
        if matches!(value, Value::Str(_) | Value::Model(_)) {
            self.cfg.atoms.insert(value.clone());
        }
        Ok(value)
    }
}
