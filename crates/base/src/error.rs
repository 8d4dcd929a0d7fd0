//! The one error type, and the exit codes.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use miette::{Diagnostic, LabeledSpan, NamedSource, SourceCode};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error without a place: what is wrong, and the fix.
pub type Complaint = (String, String);

/// How a command ended. The numbers are the process's exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// Nothing at or above the failing severity was found.
    Clean = 0,
    /// A finding is at or above the failing severity.
    Findings = 1,
    /// The usage, config or spec is wrong.
    BadInput = 2,
    /// The target or the model could not be used, or too little was really tested.
    Untested = 3,
}

/// Why tlafuzz could not go on. A defect in the API under test is a finding, never an `Error`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    exit: Exit,
    message: String,
    help: Option<String>,
    excerpt: Option<(NamedSource<String>, Range<usize>)>,
    /// How many bytes of the message give its place.
    place_bytes: usize,
    is_abandoned: bool,
}

impl Error {
    /// The user has to fix a flag, a config, a spec or another file.
    #[doc(hidden)]
    pub fn input(message: impl Display) -> Self {
        Self::new(Exit::BadInput, message)
    }

    /// The target, the model's engine or the disk could not be used.
    #[doc(hidden)]
    pub fn unusable(message: impl Display) -> Self {
        Self::new(Exit::Untested, message)
    }

    /// Work that was given up because the run is over. Nothing is wrong.
    #[doc(hidden)]
    pub fn abandoned(message: impl Display) -> Self {
        let mut error = Self::unusable(message);
        error.0.is_abandoned = true;
        error
    }

    #[doc(hidden)]
    pub fn is_abandoned(&self) -> bool {
        self.0.is_abandoned
    }

    #[doc(hidden)]
    pub fn complaint((message, fix): Complaint) -> Self {
        Self::input(message).fix(fix)
    }

    /// For a place that the user did not write.
    #[doc(hidden)]
    pub fn without_place(self) -> Self {
        Self::new(self.0.exit, self.0.message.get(self.0.place_bytes..).unwrap_or(&self.0.message))
    }

    /// An input error at a byte range of a file.
    #[doc(hidden)]
    pub fn at(file: &Path, text: &str, span: Range<usize>, message: impl Display) -> Self {
        let line = text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1;
        let place = format!("{}:{line}: ", file.display());
        let mut error = Self::input(format!("{place}{message}"));
        error.0.place_bytes = place.len();
        let source = NamedSource::new(file.display().to_string(), text.to_owned());
        error.0.excerpt = Some((source, span));
        error
    }

    /// For `map_err` on something that could not be written.
    #[doc(hidden)]
    pub fn writing<E: Display>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::unusable(format!("cannot write {}: {cause}", path.display()))
    }

    fn new(exit: Exit, message: impl Display) -> Self {
        Self(Box::new(Details {
            exit,
            message: message.to_string(),
            help: None,
            excerpt: None,
            place_bytes: 0,
            is_abandoned: false,
        }))
    }

    /// Adds the fix.
    #[doc(hidden)]
    pub fn fix(mut self, help: impl Display) -> Self {
        self.0.help = Some(help.to_string());
        self
    }

    /// Rewrites the message, to add a place or to mask secrets.
    #[doc(hidden)]
    pub fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        self.0.message = reword(&self.0.message);
        self
    }

    /// The exit code that the binary gives for this error.
    pub fn exit(&self) -> Exit {
        self.0.exit
    }
}

impl Diagnostic for Error {
    fn help(&self) -> Option<Box<dyn Display + '_>> {
        self.0.help.as_ref().map(|help| Box::new(help) as _)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.0.excerpt.as_ref().map(|(source, _)| source as _)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let (_, span) = self.0.excerpt.as_ref()?;
        Some(Box::new(std::iter::once(LabeledSpan::underline(span.clone()))))
    }
}

/// The fix for an unknown name: the nearest known one, or else the first few.
pub fn suggest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let distance = |name: &str| strsim::damerau_levenshtein(&name.to_lowercase(), &unknown.to_lowercase());
    match known.iter().min_by_key(|name| distance(name)) {
        Some(nearest) if distance(nearest) <= unknown.len().div_ceil(3) => format!("did you mean `{nearest}`?"),
        Some(_) => format!("known here: {}", known[..known.len().min(30)].join(", ")),
        None => "there are none to choose from".to_owned(),
    }
}
