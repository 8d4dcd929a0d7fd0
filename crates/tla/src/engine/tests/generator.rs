//! Writes expressions and actions from the embedded engine's list, with no more brackets than TLA+ needs.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// What the generated text may name.
pub const PRELUDE: &str = r#"EXTENDS Integers, Sequences, FiniteSets, TLC, Bags, SequencesExt, BagsExt
CONSTANTS Ms, Nil, Words, Op(_)
VARIABLES x, y, z
Init == x = 0 /\ y = {} /\ z = [a |-> 0, b |-> "u"]
Next == UNCHANGED <<x, y, z>>
vars == <<x, y, z>>

Limit == 100
Double(n) == 2 * n
a ++ b == 10 * a + b
Pick(c, a, b) == IF c THEN a ELSE b
Twice(f(_), n) == f(f(n))
Put(target, n) == target' = n
RECURSIVE Fold(_, _, _)
Fold(f(_, _), n, s) == IF s = {} THEN n ELSE LET m == CHOOSE m \in s : TRUE IN Fold(f, f(n, m), s \ {m})
fact[n \in Nat] == IF n = 0 THEN 1 ELSE n * fact[n - 1]
RECURSIVE Even(_), Odd(_)
Even(n) == IF n <= 0 THEN TRUE ELSE Odd(n - 1)
Odd(n) == IF n <= 0 THEN FALSE ELSE Even(n - 1)
Kept(n, v) == v + n = (v + n)'
Sooner(n, v, step) == LET sum == v + n * step IN sum + sum' - Double(sum)'
RECURSIVE Count(_)
Count(n) == IF n <= 0 THEN x' = x ELSE x' = n \/ Count(n - 1)
Grows(v) == v' >= v
Own == INSTANCE Part WITH p <- x, q <- y, K <- 2
Of(k) == INSTANCE Part WITH p <- x, q <- y, K <- k
Other == INSTANCE Part WITH p <- z.a, q <- {x}, K <- Limit"#;
pub const PART: &str = "EXTENDS Integers\nCONSTANT K\nVARIABLES p, q\nSum == p + K\nBig == K * K\n\
                        Add(n) == p' = p + n /\\ UNCHANGED q\nKeep == UNCHANGED <<p, q>>";
pub const CFG: &str =
    "INIT Init NEXT Next CONSTANTS Ms = {m3, m1, m2} Nil = Nil Words = {\"w\", \"u\", \"v\"} Limit = 3 Op <- Double";

/// A type, a precedence and a template. `$` and a type is a hole, `%` and a type binds a name of that type in the holes
/// after a `~`. The precedence is a range with `L` for left-grouping and `P` for a prefix,
/// `.` for what needs no brackets, and `0` for what reaches as far as it can.
///
/// I integer, B boolean, W word, M model value, S set of integers, T set of sets, U set of words, N set of model
/// values, Q sequence, R record, F function, G bag, P set of pairs, D described set of integers, A action,
/// and X, Y, Z, H an action on x, y, z, and on x and y.
const FORMS: &str = r#"
I . 0 | I . 1 | I . 2 | I . 3 | I . 7 | I . x | I . z.a | I . Limit | I . Own!Sum | I . Other!Sum | I . Other!Big | I . \h1F
I 10-10L $I + $I | I 11-11L $I - $I | I 13-13L $I * $I | I 13-13 $I \div $I | I 10-11 $I % $I | I 14-14 $I ^ 2
I 12-12P - $I | I 10-10L $I ++ $I | I 14-14 2 ^ $I | I 13-13 $I \div 2 | I 10-11 $I % 3 | I . Op($I) | I . Of(Limit + 1)!Sum
I . Len($Q) | I . Head($Q) | I 16-16L $Q[$I] | I 16-16L $F[$I] | I 16-16L $R.a | I . Cardinality($S) | I . Cardinality($T)
I . Cardinality($P) | I . Cardinality($U) | I . Cardinality($N) | I . Len($W) | I . Pick($B, $I, $I) | I . fact[$I % 6]
I 0 IF $B THEN $I ELSE $I | I . (CASE $B -> $I [] $B -> $I [] OTHER -> $I) | I . (CASE $B -> $I [] $B -> $I)
I 0 LET %I == $I IN ~$I | I 0 LET %S == $S IN ~$I | I 0 CHOOSE %I \in $S : ~$B | I . Twice(LAMBDA %I : ~$I, 1)
I . Fold(+, $I, $S) | I . Fold(LAMBDA n1, n2 : 2 * n1 - n2, $I, $S) | I . Twice(Double, $I) | I . BagCardinality($G)
I . CopiesIn($I, $G) | I . Print("", $I) | I . TLCEval($I) | I . [n3 \in $S, n4 \in $S |-> n3 - n4][1, 2]
B . TRUE | B . FALSE | B . x > 0 /\ TRUE?
B 3-3L $B /\ $B | B 3-3L $B \/ $B | B 4-4P ~ $B | B 1-1 $B => $B | B 2-2 $B <=> $B | B 2-2 $B \equiv $B | B 3-3L $B \land $B
B 5-5 $I = $I | B 5-5 $I # $I | B 5-5 $I < $I | B 5-5 $I <= $I | B 5-5 $I > $I | B 5-5 $I \geq $I | B 5-5 $W = $W | B 5-5 $M /= $M
B 5-5 $M = $I | B 5-5 $S = $S | B 5-5 $T = $T | B 5-5 $Q = $Q | B 5-5 $R = $R | B 5-5 $F = $F | B 5-5 $F = $Q | B 5-5 $B = $B
B 5-5 $I \in $S | B 5-5 $I \notin $S | B 5-5 $I \in $D | B . x - 1 \in 0 .. 2000000000? | B 5-5 $M \in $D | B 5-5 $S \in $T | B 5-5 $W \in $U | B 5-5 $M \in $N
B 5-5 $S \subseteq $S | B 5-5 $S \subseteq $D | B 5-5 $S \in SUBSET ($D) | B 5-5 $Q \in Seq($D) | B 5-5 $F \in [$S -> $D]
B 5-5 $R \in [a : $D, b : $U] | B 5-5 $R \in [a : $S] | B 5-5 <<$I, $I>> \in $P | B 5-5 $W \in STRING | B 5-5 $B \in BOOLEAN
B 5-5 $Q \in UNION {[1..n5 -> $D] : n5 \in 0..2} | B 5-5 $Q \in Nat \X Int | B 5-5 $G \sqsubseteq $G | B . BagIn($I, $G)
B 0 \E %I \in $S : ~$B | B 0 \A %I \in $S : ~$B | B 0 \E %S \in $T, %W \in $U : ~$B | B 0 \A <<%I, %I>> \in $P : ~$B
B 0 \A %I, %I \in $S : ~$B | B 0 \E %M \in $N : ~$B | B 0 LET %B == $B IN ~$B | B 0 IF $B THEN $B ELSE $B | B . IsFiniteSet($S)
B . IsABag($F) | B . Assert($B, "no") | B . PrintT($I) | B 0 /\ $B;/\ $B | B 0 \/ $B;\/ $B;\/ $B
W . "u" | W . "v" | W . "w" | W . z.b | W . "a\"b\\" | W 13-13L $W \o $W | W 16-16L $R.b | W . ToString($I) | W . ToString($B)
W 0 CHOOSE %W \in Words : ~$B | W 0 IF $B THEN $W ELSE $W
M . Nil | M 0 CHOOSE %M \in $N : ~$B | M 0 CHOOSE %M \in Ms : TRUE | M . Pick($B, $M, $M)
N . Ms | N . {Nil} | N 8-8L $N \cup $N | N 8-8 $N \ {$M} | N . {%M \in $N : ~$B} | N . {$M, $M}
U . Words | U . {"u"} | U . {$W, $W} | U 8-8L $U \union $U | U 8-8L $U \cap $U | U 10-13P DOMAIN $R
S . {} | S . y | S . {1, 2} | S . {$I} | S . {$I, $I, $I} | S 9-9 $I % 4 .. 3? | S 9-9 1 .. Limit | S 9-9 x .. 2
S 8-8L $S \cup $S | S 8-8L $S \cap $S | S 8-8 $S \ $S | S 8-8L $S \intersect Nat | S 8-8 $S \ Nat | S 10-13P UNION $T
S 10-13P DOMAIN $F | S 10-13P DOMAIN $Q | S . {%I \in $S : ~$B} | S . {n6 + n7 : n6 \in $S, n7 \in $S} | S . BagToSet($G)
S . {2 * n8 - n9 : <<n8, n9>> \in $P} | S 0 IF $B THEN $S ELSE $S | S 0 LET %I == $I IN ~$S
D . Nat | D . Int | D 9-9 $I .. $I | D 8-8 $D \ $S | D 8-8L $D \cup $D | D . {%I \in $D : ~$B}
T . {{}} | T . {y, {1}} | T . {$S, $S} | T 10-13P SUBSET {$I, $I} | T . {%S \in $T : ~$B} | T 8-8L $T \cup $T | T 8-8 $T \ $T
P . {<<1, 2>>} | P 10-13 $S \X $S | P 8-8L $P \cup $P | P . {<<$I, $I>>}
I . Cardinality([{1, 2} -> $S]) | B 5-5 $F \in Permutations({$I, $I}) | B 0 \E %F \in [{$I, $I} -> $S] : ~$B
Q . <<>> | Q . <<3, 1, 2>> | Q . <<$I, $I>> | Q . Append($Q, $I) | Q . Tail($Q) | Q 13-13L $Q \o $Q | Q . SubSeq($Q, $I, $I)
Q . SelectSeq($Q, LAMBDA %I : ~$B) | Q . SortSeq($Q, <) | Q . SortSeq($Q, LAMBDA n1, n2 : n1 % 3 > n2 % 3)
Q . [$Q EXCEPT ![$I] = @ + $I] | Q . [%I \in 1..2 |-> ~$I]
R . z | R . [a |-> $I, b |-> $W] | R . [b |-> $W, a |-> $I] | R . [$R EXCEPT !.a = @ - $I, !.b = $W] | R . [$R EXCEPT !["c"] = 1]
R 6-6L "a" :> $I @@ z? | R 16-16L [[k |-> $R] EXCEPT !.k.a = @ + $I].k
F . (0 :> 1) | F . <<5, 6>> | F . [%I \in $S |-> ~$I] | F 7-7 $I :> $I | F 6-6L $F @@ $F | F . [$F EXCEPT ![$I] = $I, ![1] = @ * 2]
G . EmptyBag | G . SetToBag(y) | G . SetToBag($S) | G 10-10L $G (+) $G | G 11-11L $G (-) $G | G . BagUnion({$G, $G})
W . ToString($W) | W . ToString($M) | W . ToString(<<$I, $W, $M>>) | W . ToString({$I, $I}) | W . ToString($N) | W . ToString([k |-> $I])
W . ToString({{$M}, $N}) | W . ToString($I :> $B) | W . Tail($W) | W . SubSeq($W, 1, $I) | W . ReplaceAllSubSeqs($W, "u", $W)
B . Even($I) | I . Cardinality(SubBag($G)) | G . BagOfAll(LAMBDA n1 : n1 % 2, $G) | B . <<ENABLED (x' \in $S)>>[1]
I 0 LET RECURSIVE n6(_) n6(%I) == IF n7 <= 0 THEN ~$I ELSE ($I) + n6(n7 - 1) IN n6(3)
Q 0 LET n6[%I \in 0..3] == IF n7 = 0 THEN ~$Q ELSE Append(n6[n7 - 1], $I) IN n6[2]
S 0 CHOOSE %S \in $T : ~$B | N 0 CHOOSE %N \in SUBSET Ms : ~$B | F 0 CHOOSE %F \in [{$I, $I} -> $S] : ~$B
Q 0 CHOOSE %Q \in {$Q, $Q, $Q} : ~$B | M 0 (CHOOSE n8 \in [Ms -> $N] : Cardinality(Range(n8)) > 1)[$M]
I . Max($S) | I . Min($S) | I . SumSet($S) | I . ProductSet($S) | I . Quantify($S, LAMBDA %I : ~$B) | I . Last($Q) | I . SumBag($G)
I . FoldSet(LAMBDA n1, n2 : n1 - 2 * n2, $I, $S) | I . FoldLeft(LAMBDA n1, n2 : n1 - 2 * n2, $I, $Q) | I . SumFunction($F)
I . FoldRight(LAMBDA n1, n2 : n1 - 2 * n2, $Q, $I) | I . FoldFunction(-, $I, $F) | I . FoldBag(LAMBDA n1, n2 : n1 - 2 * n2, $I, $G)
I . SelectInSeq($Q, LAMBDA %I : ~$B) | I . SelectLastInSubSeq($Q, $I, $I, LAMBDA %I : ~$B) | I . MapThenSumSet(Cardinality, $T)
I . MapThenFoldSet(-, $I, Double, Max, $S) | I . FoldSet(LAMBDA n1, n2 : Len(n1) + n2, 0, $U) | I . Len(SetToSeq($N))
B . Contains($Q, $I) | B . IsPrefix($Q, $Q) | B . IsPrefix($W, $W) | B . IsSuffix($Q, $Q) | B . IsInjective($F) | B . IsInjective($Q)
Q . SetToSeq($S) | Q . SetToSortSeq($S, >) | Q . Reverse($Q) | Q . Front($Q) | Q . RemoveFirst($Q, $I) | Q . InsertAt($Q, $I, $I)
Q . FlattenSeq(<<$Q, $Q>>) | Q . LongestCommonPrefix({$Q, $Q}) | Q . FoldSeq(Cons, $Q, $Q) | M . Head(SetToSeq($N))
S . ToSet($Q) | S . SymDiff($S, $S) | S . Range($F) | T . kSubset($I, $S) | T . Choices({$S, $S}) | P . ToSet(Zip($Q, $Q))
B 5-5 $Q \in SetToSeqs({$I, $I, 2}) | B 5-5 $Q \in AllSubSeqs($Q) | B 5-5 $Q \in Suffixes($Q) | B 5-5 $Q \in SeqOf({$I, $I}, 2)
F . Restrict($F, $S) | F . AntiFunction($Q) | G . BagAdd($G, $I) | G . BagRemove($G, $I) | G . ToBag($Q)
X . Count(2) | X 0 /\ $X;/\ Grows(x + $I) | X 0 /\ $X;/\ Sooner(2, x, x) # $I | X 0 /\ $X;/\ Kept(1, x % 2) | X 0 /\ $X;/\ Even(x')
X 0 LET n6 == x' + 1 IN (x' = 1 \/ x' = 2) /\ n6 > ($I)
X . UNCHANGED x? | X . x' = 1? | X 5-5 x' = $I | X 5-5 x' \in $S | X . Put(x, $I) | X 3-3L $X \/ $X | X 3-3L $B /\ $X | X 3-3L $X /\ $X
X 0 \E %I \in $S : ~$X | X 0 \A %I \in {$I, $I} : ~$X | X 0 IF $B THEN $X ELSE $X | X . (CASE $B -> $X [] OTHER -> $X)
X 0 LET %I == $I IN ~$X | X . [$X]_x | X . <<$X>>_x | X 0 /\ $X;/\ x' > $I | X 0 /\ $X;/\ (x + $I)' # $I | X . Pick($B, $X, $X)
X 0 /\ ENABLED ($X);/\ $X | X 0 /\ $B => $X;/\ $X | X 0 \/ $X;\/ ~ ENABLED ($X) /\ $X?
Y . y' = y? | Y 5-5 y' = $S | Y 5-5 y' \in $T | Y 5-5 y' = y \cup {x'} | Y 0 IF x' > $I THEN $Y ELSE UNCHANGED y
Z . UNCHANGED z? | Z 5-5 z' = $R | Z 5-5 z' = [z EXCEPT !.a = x' + @] | Z 0 /\ $Z;/\ Other!Sum' >= $I
H . Own!Keep | H . Own!Add($I) | H . Of(1)!Add($I) | H 3-3L $X /\ $Y | H 0 /\ $X;/\ $Y | H 0 \/ $H;\/ $H
A . UNCHANGED vars? | A 3-3L $H /\ $Z | A 0 /\ $B;/\ $H;/\ $Z | A 0 \/ $A;\/ $A | A 0 \E %I \in $S : ~$A | A . [$A]_vars
"#;

#[derive(Clone, Copy, PartialEq)]
struct Precedence {
    low: u8,
    high: u8,
    mark: Option<char>,
}

const WHOLE: Precedence = Precedence { low: 99, high: 99, mark: None };
const OPEN: Precedence = Precedence { low: 0, high: 0, mark: None };

/// It needs brackets wherever an operator is near.
const LOOSE: Precedence = Precedence { mark: Some('?'), ..OPEN };

pub struct Generator {
    random: ChaCha8Rng,
    forms: Vec<(char, Precedence, &'static str)>,
    /// The names in scope, with their types.
    bound: Vec<(char, String)>,
    names: usize,
    /// How often a hole is filled with the wrong type.
    pub mistakes: f64,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let form = |form: &'static str| {
            let (kind, rest) = form.split_once(' ').unwrap();
            let (range, template) = rest.split_once(' ').unwrap();
            let precedence = match range.trim_end_matches(['L', 'P']).split_once('-') {
                // A question mark says that it has operators of its own.
                _ if template.ends_with('?') => LOOSE,
                _ if range == "0" => OPEN,
                Some((low, high)) => Precedence {
                    low: low.parse().unwrap(),
                    high: high.parse().unwrap(),
                    mark: range.chars().find(char::is_ascii_alphabetic),
                },
                None => WHOLE,
            };
            (kind.chars().next().unwrap(), precedence, template.trim_end_matches('?'))
        };
        let forms = FORMS.trim().lines().flat_map(|line| line.split(" | ")).map(form).collect();
        Self { random: ChaCha8Rng::seed_from_u64(seed), forms, bound: Vec::new(), names: 0, mistakes: 0.0 }
    }

    /// With whether it is an action.
    pub fn definition(&mut self, name: &str) -> (String, bool) {
        let kind = *b"AAAAIIIBBBBSSQRFGTPWMU".choose(&mut self.random).unwrap() as char;
        let (depth, mut text) = (self.random.random_range(1..5) + usize::from(kind == 'A'), format!("{name} == "));
        append(&mut text, &self.expression(kind, depth).0);
        (text, kind == 'A')
    }

    fn expression(&mut self, mut kind: char, depth: usize) -> (String, Precedence, &'static str) {
        if !"AHXYZD".contains(kind) && self.random.random_bool(self.mistakes) {
            kind = *b"IBWMSQR".choose(&mut self.random).unwrap() as char;
            // Out of place, `[a \in S` would start a function.
            if kind == 'B' {
                return (format!("({})", self.expression(kind, depth).0.replace('\n', "\n ")), WHOLE, "");
            }
        }
        let names = Vec::from_iter(self.bound.iter().filter(|(own, _)| *own == kind));
        if let Some((_, name)) = names.choose(&mut self.random)
            && self.random.random_bool(if depth == 0 { 0.7 } else { 0.1 })
        {
            return (name.clone(), WHOLE, "");
        }
        let fitting = Vec::from_iter(
            self.forms.iter().filter(|(own, _, text)| *own == kind && (depth > 0 || !text.contains(['$', '%']))),
        );
        let (_, precedence, template) = **fitting.choose(&mut self.random).unwrap();
        let (text, precedence) = self.fill(template, precedence, depth);
        (text, precedence, template)
    }

    fn fill(&mut self, template: &'static str, own: Precedence, depth: usize) -> (String, Precedence) {
        let (mut text, mut result, mut new, outer) = (String::new(), own, Vec::new(), self.bound.len());
        self.names += 1;
        let number = self.names;
        let mut letters = template.char_indices().peekable();
        while let Some((at, letter)) = letters.next() {
            match (letter, letters.peek().map(|(_, next)| *next)) {
                ('$', Some(kind)) => {
                    letters.next();
                    let (part, inner, form) = self.expression(kind, depth - 1);
                    let (before, after) = (template[..at].trim_end(), template[at + 2..].trim_start());
                    let is_last = after.is_empty();
                    let is_closed = |rest: &str, words: &str| words.split(' ').any(|word| rest.starts_with(word));
                    let is_delimited = (before.ends_with(['(', '[', '{', ',', ':'])
                        || template[..at].ends_with('~')
                        || ["<<", "->", "==", "IF", "THEN", "ELSE", "CASE", "[]", "\\in", "/\\", "\\/"]
                            .iter()
                            .any(|it| before.ends_with(it))
                            && (own.low == 0 || own == WHOLE))
                        && (is_last || is_closed(after, ") ] } , >> -> [] |-> : ; THEN ELSE IN"));
                    let is_edge = (at == 0 || is_last) && own.low > 0 && template.matches(' ').count() <= 3;
                    let is_bare = inner == WHOLE
                        || is_delimited && !template.contains(" /\\ $")
                        || is_edge && inner.low > own.high
                        || at == 0 && is_edge && own.mark == Some('L') && form == template
                        || is_last
                            && is_edge
                            && (inner == OPEN
                                || inner.mark == Some('P') && !part.starts_with('-')
                                || part.starts_with('-') && inner.mark == Some('P') && own.high < 12);
                    // The grammar does not end a list at a `[]` in its last line.
                    let is_bare = is_bare && !(after.starts_with("[]") && part.contains('\n'));
                    // TLC's parser takes this for the names that a function or a set binds.
                    let is_bare = is_bare && !(before.ends_with(['[', '{']) && part.starts_with("<<"));
                    if is_bare && is_last && inner.low <= own.high {
                        result = LOOSE;
                    }
                    append(&mut text, &if is_bare { part } else { format!("({})", part.replace('\n', "\n ")) });
                }
                ('%', Some(kind)) if kind.is_ascii_uppercase() => {
                    letters.next();
                    // The template's own `n7` is this name.
                    let is_used = template.contains("(n7 - 1)") || template.contains("[n7 - 1]");
                    new.push((kind, if is_used { format!("n{number}_7") } else { format!("v{number}_{}", new.len()) }));
                    text.push_str(&new[new.len() - 1].1);
                }
                ('~', Some('$')) => self.bound.append(&mut new),
                ('n', Some(digit)) if digit.is_ascii_digit() => text.push_str(&format!("n{number}_")),
                (';', _) => text.push('\n'),
                _ => text.push(letter),
            }
        }
        self.bound.truncate(outer);
        (text, result)
    }
}

/// Keeps the part's lines in line with its first.
fn append(text: &mut String, part: &str) {
    let column = text.len() - text.rfind('\n').map_or(0, |end| end + 1);
    text.push_str(&part.replace('\n', &format!("\n{}", " ".repeat(column))));
}
