//! The operators of the language and of the standard modules. This is the list of what the embedded engine evaluates.

use super::community::Native;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Builtin {
    And, Or, Not, Implies, Equivalent, Equal, Unequal,
    /// Conditions and results in turn, and last the result for `OTHER`, if any.
    Case,
    In, NotIn, Subset, Union, Intersection, Difference, Subsets, UnionOfAll, Product, SetOf, Booleans, Strings,
    /// A set whose members must be tuples of a given length.
    Tuples,
    /// The first set of a quantifier that has several, and then the others.
    FirstBound,
    Index, Domain, Functions, Tuple,
    /// These two have fields and expressions in turn.
    Record, Records,
    Prime, Unchanged, Enabled,
    /// `[A]_v` and `<<A>>_v`.
    OrStutter, Changing, Always, OtherTemporal,
    Naturals, Integers, Plus, Minus, Times, Quotient, Remainder, Power, Negative, Less, AtMost, Greater, AtLeast, Range,
    Sequences, Length, Concatenation, Append, Head, Tail, SubSequence, Select, Cardinality, IsFinite,
    Pair, Merge, Assert, Sort, Permutations, ToString,
    /// What prints or keeps its argument, and has the value of its last argument, or `TRUE`.
    Last, True,
    IsBag, BagToSet, SetToBag, InBag, EmptyBag, BagSum, BagDifference, BagUnion, IsSubBag, SubBags, BagSize, Copies,
    BagOfAll,
    Community(Native),
    /// TLC has it, and the embedded engine does not.
    Lacking,
}

use Builtin::*;

impl Builtin {
    /// Whether it is an operator of the language or of `Naturals` whose value is `TRUE` or `FALSE`.
    #[inline]
    #[rustfmt::skip]
    pub fn is_test(self) -> bool {
        matches!(self,
            And | Or | Not | Implies | Equivalent | Equal | Unequal | In | NotIn | Subset | Less | AtMost | Greater
            | AtLeast | Unchanged | Enabled | OrStutter | Changing)
    }

    /// Whether its value is a set that need not be built.
    #[inline]
    #[rustfmt::skip]
    pub fn forms_set(self) -> bool {
        matches!(self,
            Union | Intersection | Difference | Subsets | UnionOfAll | Product | Strings | Tuples | FirstBound | Domain
            | Functions | Naturals | Integers | Range | Sequences)
    }

    /// The arities of its first parameters, as far as the last that is an operator.
    pub fn operator_arities(self) -> &'static [usize] {
        match self {
            Select => &[0, 1],
            Sort => &[0, 2],
            BagOfAll => &[1],
            Community(native) => native.operator_arities(),
            _ => &[],
        }
    }
}

/// A name, the arity of each parameter, and the meaning. An operator's symbol goes by its name in the grammar.
pub type Entry = (&'static str, &'static [usize], Builtin);

const ONE: &[usize] = &[0];
const TWO: &[usize] = &[0, 0];

#[rustfmt::skip]
pub const LANGUAGE: &[Entry] = &[
    ("\\land", TWO, And), ("\\lor", TWO, Or), ("\\lnot", ONE, Not), ("\\implies", TWO, Implies),
    ("\\equiv", TWO, Equivalent), ("\\eq", TWO, Equal), ("\\neq", TWO, Unequal), ("\\in", TWO, In),
    ("\\notin", TWO, NotIn), ("\\subseteq", TWO, Subset), ("\\cup", TWO, Union), ("\\cap", TWO, Intersection),
    ("\\setminus", TWO, Difference), ("\\powerset", ONE, Subsets), ("\\union", ONE, UnionOfAll),
    ("\\times", TWO, Product), ("\\domain", ONE, Domain), ("BOOLEAN", &[], Booleans), ("STRING", &[], Strings),
    ("\\prime", ONE, Prime), ("\\unchanged", ONE, Unchanged), ("\\enabled", ONE, Enabled), ("\\cdot", TWO, Lacking),
    ("\\always", ONE, Always), ("\\eventually", ONE, OtherTemporal), ("\\leads_to", TWO, OtherTemporal),
    ("\\plus_arrow", TWO, OtherTemporal),
];

/// Each standard module, with the one that it extends.
#[rustfmt::skip]
pub const STANDARD: &[(&str, Option<&str>, &[Entry])] = &[
    ("Naturals", None, &[
        ("Nat", &[], Naturals), ("\\plus", TWO, Plus), ("\\minus", TWO, Minus), ("\\mul", TWO, Times),
        ("\\div", TWO, Quotient), ("\\mod", TWO, Remainder), ("\\pow", TWO, Power), ("\\lt", TWO, Less),
        ("\\leq", TWO, AtMost), ("\\gt", TWO, Greater), ("\\geq", TWO, AtLeast), ("\\dots_2", TWO, Range),
    ]),
    ("Integers", Some("Naturals"), &[("Int", &[], Integers), ("\\negative", ONE, Negative)]),
    ("Reals", Some("Integers"), &[("Real", &[], Lacking), ("Infinity", &[], Lacking), ("\\slash", TWO, Lacking)]),
    ("Sequences", None, &[
        ("Seq", ONE, Sequences), ("Len", ONE, Length), ("\\circ", TWO, Concatenation), ("Append", TWO, Append),
        ("Head", ONE, Head), ("Tail", ONE, Tail), ("SubSeq", &[0, 0, 0], SubSequence), ("SelectSeq", &[0, 1], Select),
    ]),
    ("FiniteSets", None, &[("Cardinality", ONE, Cardinality), ("IsFiniteSet", ONE, IsFinite)]),
    ("TLC", None, &[
        ("\\map_to", TWO, Pair), ("\\compose", TWO, Merge), ("Assert", TWO, Assert), ("SortSeq", &[0, 2], Sort),
        ("Permutations", ONE, Permutations), ("ToString", ONE, ToString), ("Print", TWO, Last), ("PrintT", ONE, True),
        ("TLCEval", ONE, Last), ("JavaTime", &[], Lacking), ("TLCGet", ONE, Lacking), ("TLCSet", TWO, Lacking),
        ("RandomElement", ONE, Lacking), ("Any", &[], Lacking),
    ]),
    ("Bags", None, &[
        ("IsABag", ONE, IsBag), ("BagToSet", ONE, BagToSet), ("SetToBag", ONE, SetToBag), ("BagIn", TWO, InBag),
        ("EmptyBag", &[], EmptyBag), ("\\oplus", TWO, BagSum), ("\\ominus", TWO, BagDifference),
        ("BagUnion", ONE, BagUnion), ("\\sqsubseteq", TWO, IsSubBag), ("BagCardinality", ONE, BagSize),
        ("CopiesIn", TWO, Copies), ("SubBag", ONE, SubBags), ("BagOfAll", &[1, 0], BagOfAll),
    ]),
    ("Randomization", None, &[
        ("RandomSubset", TWO, Lacking), ("RandomSetOfSubsets", &[0, 0, 0], Lacking),
        ("RandomSubsetSet", &[0, 0, 0], Lacking),
    ]),
];

pub fn is_standard_name(name: &str) -> bool {
    STANDARD.iter().flat_map(|(_, _, entries)| *entries).any(|(known, ..)| *known == name)
}
