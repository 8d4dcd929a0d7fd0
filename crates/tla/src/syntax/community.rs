//! The community modules that come with tlafuzz. Where TLC runs an operator in Java, the definition here has the
//! meaning of that code.

use std::path::{Path, PathBuf};

use super::source_file::SourceFile;

const MODULES: [(&str, &str); 5] = [
    ("BagsExt", include_str!("../../modules/BagsExt.tla")),
    ("FiniteSetsExt", include_str!("../../modules/FiniteSetsExt.tla")),
    ("Folds", include_str!("../../modules/Folds.tla")),
    ("Functions", include_str!("../../modules/Functions.tla")),
    ("SequencesExt", include_str!("../../modules/SequencesExt.tla")),
];

/// Where the community keeps its Java, in its jar and beside its modules.
const JAVA_FOLDER: &str = "tlc2/overrides";

/// The operators that the embedded engine evaluates without their definitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Native {
    FoldLeft, FoldRight, FoldSet, FoldFunctionOnSet, FoldBag, SetToSeq, SetToSortSeq, SetToSeqs, Contains, IsPrefix,
    SelectInSubSeq, SelectLastInSubSeq, Max, Min, KSubset, IsInjective,
}

use Native::*;

impl Native {
    pub(super) fn operator_arities(self) -> &'static [usize] {
        match self {
            FoldLeft | FoldRight | FoldSet | FoldFunctionOnSet | FoldBag => &[2],
            SetToSortSeq => &[0, 2],
            SelectInSubSeq | SelectLastInSubSeq => &[0, 0, 0, 1],
            _ => &[],
        }
    }
}

pub fn native(module: &SourceFile, name: &str) -> Option<Native> {
    if !module.is_built_in {
        // The one definition that is hopeless as the community writes it. Its meaning is that of the Java.
        let is_written = |text: &str| module.body_of(name).is_some_and(|words| words.concat() == text);
        let is_it = (&*module.name, name) == ("SequencesExt", "SetToSeq")
            && is_written(r"CHOOSEf\in[1..Cardinality(S)->S]:IsInjective(f)");
        return is_it.then_some(SetToSeq);
    }
    Some(match name {
        "FoldLeft" => FoldLeft,
        "FoldRight" => FoldRight,
        "FoldSet" => FoldSet,
        "FoldFunctionOnSet" => FoldFunctionOnSet,
        "FoldBag" => FoldBag,
        "SetToSeq" => SetToSeq,
        "SetToSortSeq" => SetToSortSeq,
        "SetToSeqs" => SetToSeqs,
        "Contains" => Contains,
        "IsPrefix" => IsPrefix,
        "SelectInSubSeq" => SelectInSubSeq,
        "SelectLastInSubSeq" => SelectLastInSubSeq,
        "Max" => Max,
        "Min" => Min,
        "kSubset" => KSubset,
        "IsInjective" => IsInjective,
        _ => return None,
    })
}

/// The built-in module of this name, unless the user has a file that TLC would evaluate as it is written.
pub(super) fn module(name: &str, file: Option<&Path>, libraries: &[PathBuf]) -> Option<SourceFile> {
    let (_, text) = MODULES.iter().find(|(own, _)| *own == name)?;
    let has_java_beside = |file: &Path| file.with_file_name(JAVA_FOLDER).is_dir();
    if file.is_some_and(|file| !has_java_beside(file)) && !has_compiled_java(libraries) {
        return None;
    }
    let mut module = SourceFile::module(Path::new(&format!("{name}.tla (built in)")), text);
    module.is_built_in = true;
    Some(module)
}

/// Whether a library gives TLC the community's Java, and with it the community's own text of the modules.
pub(super) fn has_compiled_java(libraries: &[PathBuf]) -> bool {
    let class = format!("{JAVA_FOLDER}/SequencesExt.class");
    // A jar has the names of its entries in plain text.
    let names_it = |jar: Vec<u8>| jar.windows(class.len()).any(|bytes| bytes == class.as_bytes());
    libraries.iter().any(|library| library.join(&class).is_file() || std::fs::read(library).is_ok_and(names_it))
}
