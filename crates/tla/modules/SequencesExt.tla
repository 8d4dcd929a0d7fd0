---- MODULE SequencesExt ----
\* tlafuzz's own text of the community module of this name.
EXTENDS Sequences, Naturals, FiniteSets, FiniteSetsExt, Folds, Functions, Bags, TLC

FoldSeq(op(_, _), base, seq) == FoldFunction(op, base, seq)
FoldLeft(op(_, _), base, seq) == FoldSet(LAMBDA place, soFar : op(soFar, seq[place]), base, 1..Len(seq))
FoldRight(op(_, _), seq, base) == FoldSet(LAMBDA back, soFar : op(seq[Len(seq) + 1 - back], soFar), base, 1..Len(seq))
FoldLeftDomain(op(_, _), base, seq) == FoldSet(LAMBDA place, soFar : op(soFar, place), base, 1..Len(seq))
FoldRightDomain(op(_, _), seq, base) == FoldSet(LAMBDA back, soFar : op(Len(seq) + 1 - back, soFar), base, 1..Len(seq))

Cons(elt, seq) == <<elt>> \o seq
Snoc(elt, seq) == seq \o <<elt>>
Front(s) == SubSeq(s, 1, Len(s) - 1)
Last(s) == s[Len(s)]
Reverse(s) == [back \in 1..Len(s) |-> s[Len(s) + 1 - back]]
SeqMod(a, b) == 1 + ((a - 1) % b)

ToSet(s) == Range(s)
ToBag(s) == [item \in Range(s) |-> Quantify(DOMAIN s, LAMBDA place : s[place] = item)]
SetToSeq(S) == FoldSet(Snoc, <<>>, S)
SetToSortSeq(S, op(_, _)) == SortSeq(SetToSeq(S), op)
SetToSeqs(S) == LET order == SetToSeq(S) IN {[place \in DOMAIN order |-> swap[order[place]]] : swap \in Permutations(S)}
SetToAllKPermutations(S) == UNION {SetToSeqs(part) : part \in SUBSET S}
TupleOf(set, n) == [1..n -> set]
SeqOf(set, n) == UNION {TupleOf(set, length) : length \in 0..n}
BoundedSeq(S, n) == SeqOf(S, n)

\* These four give a place in `seq`, or 0.
SelectInSubSeq(seq, from, to, Test(_)) ==
    LET RECURSIVE From(_)
        From(place) == IF place > to THEN 0 ELSE IF Test(seq[place]) THEN place ELSE From(place + 1)
    IN IF SubSeq(seq, from, to) = <<>> THEN 0 ELSE From(from)
SelectLastInSubSeq(seq, from, to, Test(_)) ==
    LET RECURSIVE From(_)
        From(place) == IF place < from THEN 0 ELSE IF Test(seq[place]) THEN place ELSE From(place - 1)
    IN IF SubSeq(seq, from, to) = <<>> THEN 0 ELSE From(to)
SelectInSeq(seq, Test(_)) == SelectInSubSeq(seq, 1, Len(seq), Test)
SelectLastInSeq(seq, Test(_)) == SelectLastInSubSeq(seq, 1, Len(seq), Test)
Contains(s, e) == \E wanted \in {e} : SelectInSeq(s, LAMBDA item : item = wanted) > 0
IsSorted(s, op(_, _)) == \A early \in 1..Len(s) : \A late \in early + 1..Len(s) : op(s[early], s[late])

ReplaceSubSeqAt(i, r, s, t) == SubSeq(t, 1, i - 1) \o r \o SubSeq(t, i + Len(s), Len(t))
InsertAt(s, i, e) == ReplaceSubSeqAt(i, <<e>>, <<>>, s)
RemoveAt(s, i) == SubSeq(s, 1, i - 1) \o SubSeq(s, i + 1, Len(s))
ReplaceAt(s, i, e) == [s EXCEPT ![i] = e]
ReplaceAll(s, old, new) == [place \in 1..Len(s) |-> IF s[place] # old THEN s[place] ELSE new]
Remove(s, e) == SelectSeq(s, LAMBDA item : item # e)
RemoveFirstMatch(s, Test(_)) == LET place == SelectInSeq(s, Test) IN IF place = 0 THEN s ELSE RemoveAt(s, place)
RemoveFirst(s, e) == RemoveFirstMatch(s, LAMBDA item : item = e)

IsPrefix(s, t) == IF Len(s) > Len(t) THEN FALSE ELSE s = SubSeq(t, 1, Len(s))
IsSuffix(s, t) == IF Len(s) > Len(t) THEN FALSE ELSE s = SubSeq(t, Len(t) - Len(s) + 1, Len(t))
IsStrictPrefix(s, t) == Len(s) < Len(t) /\ IsPrefix(s, t)
IsStrictSuffix(s, t) == Len(s) < Len(t) /\ IsSuffix(s, t)
Prefixes(s) == {SubSeq(s, 1, length) : length \in 0..Len(s)}
Suffixes(s) == {SubSeq(s, dropped + 1, Len(s)) : dropped \in 0..Len(s)}
SubSeqs(s) == UNION {Prefixes(suffix) : suffix \in Suffixes(s)}
AllSubSeqs(s) == FoldLeft(LAMBDA soFar, item : soFar \cup {Append(each, item) : each \in soFar}, {<<>>}, s)
CommonPrefixes(S) == UNION {{start \in Prefixes(one) : \A other \in S : IsPrefix(start, other)} : one \in S}
LongestCommonPrefix(S) == LET all == CommonPrefixes(S) IN CHOOSE start \in all : Len(start) = Cardinality(all) - 1

FlattenSeq(seqs) == IF Len(seqs) = 0 THEN seqs ELSE FoldLeft(LAMBDA soFar, seq : soFar \o seq, Head(seqs), Tail(seqs))
Zip(s, t) == [place \in 1..Min({Len(s), Len(t)}) |-> <<s[place], t[place]>>]
Interleave(s, t) ==
    CASE Len(s) = Len(t) -> IF Len(s) = 0 THEN << <<>>, <<>> >>
                            ELSE FlattenSeq([place \in 1..Len(s) |-> << <<s[place]>>, <<t[place]>> >>])

LOCAL Occurrences(s, t) == {start \in 1..Len(t) - Len(s) + 1 : SubSeq(t, start, start + Len(s) - 1) = s}
IndexFirstSubSeq(s, t) == Min(Occurrences(s, t))
ReplaceFirstSubSeq(r, s, t) == IF Occurrences(s, t) = {} THEN t ELSE ReplaceSubSeqAt(IndexFirstSubSeq(s, t), r, s, t)
ReplaceAllSubSeqs(r, s, t) ==
    LET RECURSIVE Replaced(_)
        Replaced(rest) ==
            IF Len(rest) = 0 THEN rest
            ELSE IF Len(s) > 0 /\ IsPrefix(s, rest) THEN r \o Replaced(SubSeq(rest, Len(s) + 1, Len(rest)))
            ELSE (IF Len(s) = 0 THEN r ELSE SubSeq(r, 1, 0)) \o SubSeq(rest, 1, 1) \o Replaced(Tail(rest))
    IN IF s = t THEN r ELSE Replaced(t)
====
