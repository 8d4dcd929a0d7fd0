//! Before 1.8, TLC's lexer refuses half of the characters beyond Latin-1, even in a string.
//! Those in a spec's strings trade places with private-use characters that it accepts, and
//! `Wire.java` trades them back. Lengths and columns stay as they were.

use std::collections::BTreeSet;

use crate::syntax::source_file::SourceFile;
use crate::syntax::sources::Sources;

/// UTF-16 units, each with its stand-in.
pub struct Letters(Vec<(u16, u16)>);

impl Letters {
    pub fn of(sources: &Sources) -> Self {
        let mut units = BTreeSet::new();
        for file in sources.modules.iter().chain([&sources.cfg]) {
            units.extend(
                file.words()
                    .filter(|word| word.starts_with('"'))
                    .flat_map(str::encode_utf16)
                    .filter(|unit| *unit > 0xff),
            );
        }
        let stand_ins = (0xe000..0xf900).filter(|unit| unit & 0x80 != 0 && !units.contains(unit));
        Self(units.iter().copied().zip(stand_ins).collect())
    }

    pub fn disguise(&self, file: &SourceFile) -> String {
        let mut units = Vec::with_capacity(file.text.len());
        for (at, letter) in file.text.char_indices() {
            let token = file.tokens.get(file.tokens.partition_point(|token| token.end <= at));
            let in_string = token.is_some_and(|token| token.start < at && file.text[token.start..].starts_with('"'));
            for unit in letter.encode_utf16(&mut [0; 2]) {
                let pair = self.0.binary_search_by_key(unit, |pair| pair.0).ok().filter(|_| in_string);
                units.push(pair.map_or(*unit, |index| self.0[index].1));
            }
        }
        String::from_utf16_lossy(&units)
    }

    /// The pairs as eight hex digits each.
    pub fn argument(&self) -> String {
        self.0.iter().map(|(unit, stand_in)| format!("{unit:04x}{stand_in:04x}")).collect()
    }
}
