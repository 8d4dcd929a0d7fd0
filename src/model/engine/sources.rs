//! The files of a model. Both engines load clean copies from a temporary folder, so that line
//! ends, byte-order marks and paths make no difference, and nothing is written beside the spec.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::scan::Code;
use crate::config::EngineKind;
use crate::error::{Error, Result};
use crate::temp_folder::TempFolder;
use crate::text::clip;

pub struct SourceFile {
    /// The name of the module. A cfg has that of its spec.
    pub name: String,
    pub path: PathBuf,
    pub text: String,
    pub code: Code,
}

impl SourceFile {
    fn read(path: &Path) -> Result<Self> {
        let text = crate::text::read(path)?.replace("\r\n", "\n");
        let code = Code::new(&text);
        Ok(Self { name: code.module_name().unwrap_or_default().to_owned(), path: path.to_owned(), text, code })
    }

    pub fn error_at(&self, offset: usize, message: impl Display) -> Error {
        let offset = offset.min(self.text.trim_end().len());
        let line_start = self.text.as_bytes()[..offset].iter().rposition(|byte| *byte == b'\n');
        let start = line_start.map_or(0, |end| end + 1);
        let length = self.text[start..].lines().next().map_or(0, str::len);
        Error::at(&self.path, &self.text, start..start + length, message)
    }

    pub fn error_on_line(&self, line: usize, message: impl Display) -> Error {
        self.error_at(self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum(), message)
    }
}

pub struct Sources {
    /// The spec, then the modules that it needs and that are files of the user's.
    pub modules: Vec<SourceFile>,
    pub cfg: SourceFile,
    pub libraries: Vec<PathBuf>,
}

impl Sources {
    pub fn read(source: &ModelSource) -> Result<Self> {
        let spec = SourceFile::read(&source.spec)?;
        if spec.name.is_empty() {
            return Err(spec.error_at(0, "this is not a TLA+ module").mend("begin it with `---- MODULE Name ----`"));
        }
        let cfg = SourceFile { name: spec.name.clone(), ..SourceFile::read(&source.cfg)? };
        let absolute = |library: &PathBuf| {
            library.canonicalize().map_err(|cause| {
                Error::input(format!("cannot read the library {}: {cause}", library.display()))
                    .mend("name a folder of modules, or a jar")
            })
        };
        let libraries: Vec<_> = source.libraries.iter().map(absolute).collect::<Result<_>>()?;
        let folders: Vec<_> = source.spec.parent().into_iter().chain(libraries.iter().map(PathBuf::as_path)).collect();

        let mut modules = vec![spec];
        let mut done = 0;
        while let Some(module) = modules.get(done) {
            let imports: Vec<_> = module.code.imports().iter().map(|(_, name)| name.to_string()).collect();
            for name in imports {
                let found = folders.iter().map(|folder| folder.join(format!("{name}.tla"))).find(|path| path.is_file());
                if let Some(path) = found
                    && modules.iter().all(|module| module.name != name)
                {
                    modules.push(SourceFile { name, ..SourceFile::read(&path)? });
                }
            }
            done += 1;
        }
        Ok(Self { modules, cfg, libraries })
    }

    pub fn spec(&self) -> &SourceFile {
        &self.modules[0]
    }

    pub fn module(&self, name: &str) -> Option<&SourceFile> {
        self.modules.iter().find(|module| module.name == name)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        let files = [self.spec(), &self.cfg].into_iter().chain(&self.modules[1..]);
        files.map(|file| file.path.clone()).collect()
    }

    pub fn record_fields(&self) -> BTreeSet<String> {
        let fields = self.modules.iter().flat_map(|module| {
            let is_field = |(at, word): &(usize, &str)| {
                ["|->", "↦", ":"].iter().any(|mark| module.text[at + word.len()..].trim_start().starts_with(mark))
            };
            module.code.words().filter(is_field)
        });
        fields.map(|(_, word)| word.to_owned()).collect()
    }

    /// Writes what `text_of` makes of each file to a new folder.
    pub fn stage(&self, text_of: impl Fn(&SourceFile) -> String) -> Result<TempFolder> {
        let folder = TempFolder::new()?;
        let modules = self.modules.iter().map(|module| (format!("{}.tla", module.name), text_of(module)));
        for (name, text) in modules.chain([(format!("{}.cfg", self.cfg.name), text_of(&self.cfg))]) {
            let path = folder.path().join(name);
            std::fs::write(&path, text + "\n").map_err(Error::writing(&path))?;
        }
        Ok(folder)
    }

    /// An error at the first place that names `name`, which is its declaration.
    pub fn error_at_name(&self, name: &str, message: impl Display) -> Error {
        let place = self.modules.iter().find_map(|module| Some((module, module.code.mention(name)?)));
        let (module, offset) = place.unwrap_or((self.spec(), 0));
        module.error_at(offset, message)
    }

    /// An error at the line of the cfg that holds a name which `message` holds too.
    pub fn cfg_error(&self, message: &str) -> Error {
        let quoted = message.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let names = quoted.filter(|word| word.len() < 4 || word.contains(char::is_lowercase));
        let offset = names.filter_map(|name| self.cfg.code.mention(name)).next();
        self.cfg.error_at(offset.unwrap_or(0), message).mend("make the cfg agree with the spec")
    }

    pub fn unassigned_constant(&self, name: &str) -> Error {
        self.error_at_name(name, format!("the constant `{name}` has no value"))
            .mend(format!("add `CONSTANT {name} = …` to {}", self.cfg.path.display()))
    }

    pub fn missing_module(&self, name: &str) -> Error {
        self.error_at_name(name, format!("cannot find the module `{name}`"))
            .mend(format!("put {name}.tla beside the spec, or name its folder or jar as a library"))
    }

    pub fn no_initial_predicate(&self) -> Error {
        self.cfg
            .error_at(0, "the cfg names no initial predicate")
            .mend("add `SPECIFICATION Spec`, or `INIT` and `NEXT`")
    }

    pub fn initial_failure(&self, cause: &str) -> Error {
        let words = self.cfg.code.words().map(|(_, word)| word);
        let name = words.skip_while(|word| !matches!(*word, "INIT" | "SPECIFICATION")).nth(1).unwrap_or_default();
        let place = self.modules.iter().find_map(|module| Some((module, module.code.definition(name)?)));
        let (module, offset) = place.unwrap_or((self.spec(), 0));
        module
            .error_at(offset, format!("cannot list the initial states: {}", clip(cause, 1000)))
            .mend("the initial predicate must give every variable one of a few values")
    }
}

/// Where a model is, and what should evaluate it.
#[derive(Clone, Debug)]
pub struct ModelSource {
    pub spec: PathBuf,
    pub cfg: PathBuf,
    /// Further folders and jars that hold modules.
    pub libraries: Vec<PathBuf>,
    pub engine: EngineKind,
}
