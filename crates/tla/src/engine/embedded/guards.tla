---- MODULE guards ----
\* What the evaluator would answer where TLC gives an error or another answer. Only the evaluator's own parser
\* reads this, so nothing here leans on precedence. ModelValues and Ranks are given to it.
EXTENDS Integers, Sequences, FiniteSets, TLC, Bags

\* A type error hands its value to the caller, which no other error does.
Fail(message, values) == -([fault |-> message, shown |-> values])

Fitting(n) ==
    IF ((n <= 2147483647) /\ (n >= (-2147483648))) THEN n
    ELSE Fail("overflow: {} does not fit in TLC's 32-bit integers", <<n>>)

Remainder(m, n) == IF (n > 0) THEN (m % n) ELSE Fail("the divisor of % must be positive, and is {}", <<n>>)

Power(m, n) == IF ((m = 0) /\ (n = 0)) THEN Fail("0^0 has no value", <<>>) ELSE Fitting(m ^ n)

Range(m, n) ==
    IF ((n - m) < 1000000) THEN (m .. n) ELSE Fail("{}..{} is too large to be enumerated", <<m, n>>)

Kind(v) ==
    IF (v \in STRING) THEN "string"
    ELSE IF (v \in Int) THEN "integer"
    ELSE IF (v \in ModelValues) THEN "model"
    ELSE IF (v \in {TRUE, FALSE}) THEN "boolean"
    ELSE IF (v \in (SUBSET Any)) THEN "set"
    ELSE "function"

First(set) == CHOOSE member \in set : TRUE

\* Whether TLC fails to compare two unequal values, in whatever order it takes their parts.
RECURSIVE Clash(_, _)
Clash(a, b) ==
    LET kind == Kind(a) IN
    IF (kind # Kind(b)) THEN ((kind # "model") /\ (Kind(b) # "model"))
    ELSE IF (kind = "set") THEN
        ((Cardinality(a) = Cardinality(b)) /\ (\A x \in (a \ b) : (\A y \in (b \ a) : Clash(x, y))))
    ELSE IF (kind # "function") THEN FALSE
    ELSE IF ((DOMAIN a) # (DOMAIN b)) THEN Clash((DOMAIN a), (DOMAIN b))
    ELSE IF (a \in Seq(Any)) THEN (LET i == (CHOOSE j \in (DOMAIN a) : (a[j] # b[j])) IN Clash(a[i], b[i]))
    ELSE (\A key \in (DOMAIN a) : ((a[key] = b[key]) \/ Clash(a[key], b[key])))

Incomparable(a, b) == Fail("TLC cannot compare {} with {}", <<a, b>>)

Equal(a, b) ==
    IF (a = b) THEN TRUE
    ELSE IF (((a \in STRING) /\ (b \in STRING)) \/ ((a \in Int) /\ (b \in Int)) \/ (a \in ModelValues)) THEN FALSE
    ELSE IF Clash(a, b) THEN Incomparable(a, b)
    ELSE FALSE

Member(v, set) ==
    IF (v \in set) THEN TRUE
    ELSE IF ((v \in ModelValues) \/ (set = {})) THEN FALSE
    ELSE IF (((v \in STRING) /\ (set \in (SUBSET STRING))) \/ ((v \in Int) /\ (set \in (SUBSET Int)))) THEN FALSE
    ELSE (\E other \in set : ((~(other \in ModelValues)) /\ (~Equal(v, other)))) /\ FALSE

\* For a set that is not enumerated, and has members of one kind. A model value is in none of them.
IsOfKind(v, kind) ==
    LET own == Kind(v) IN
    IF (own = kind) THEN TRUE
    ELSE IF (own = "model") THEN FALSE
    ELSE Fail("TLC cannot tell whether {} is in a set whose members are of the kind {}", <<v, kind>>)

Uniform(set) ==
    IF ((set \in (SUBSET STRING)) \/ (set \in (SUBSET Int)) \/ (set \in (SUBSET ModelValues))) THEN set
    ELSE LET others == (set \ ModelValues) IN
         LET first == First(others) IN IF (\A v \in others : (Equal(first, v) \/ TRUE)) THEN set ELSE set

Meet(a, b) == \A v \in b : (Member(v, a) \/ TRUE)
Union(a, b) == IF Meet(a, b) THEN (a \cup b) ELSE a
Intersection(a, b) == IF Meet(a, b) THEN (a \cap b) ELSE a
Difference(a, b) == IF Meet(a, b) THEN (a \ b) ELSE a
Merge(f, g) == IF Meet((DOMAIN g), (DOMAIN f)) THEN (f @@ g) ELSE f

Tuples(set, n) ==
    IF (\A v \in set : ((v \in Seq(Any)) /\ (Len(v) = n))) THEN set
    ELSE Fail("not every member of {} is a tuple of {}", <<set, n>>)

\* TLC takes the least candidate. It orders strings and model values as it first read them, and it reads the cfg first.
Choose(set) ==
    IF (set = {}) THEN Fail("no value meets the condition of a CHOOSE", <<>>)
    ELSE IF ((Cardinality(set) = 1) \/ (set \in (SUBSET Int)) \/ (set = {TRUE, FALSE})) THEN First(set)
    ELSE IF ((set \subseteq (DOMAIN Ranks)) /\ ((set \in (SUBSET STRING)) \/ (set \in (SUBSET ModelValues))))
        THEN (CHOOSE v \in set : (\A other \in set : (Ranks[v] <= Ranks[other])))
    ELSE Fail("only TLC knows which of {} a CHOOSE takes", <<set>>)

Text(v) ==
    IF (Kind(v) = "boolean") THEN (IF v THEN "TRUE" ELSE "FALSE")
    ELSE IF (Kind(v) \in {"integer", "model"}) THEN ToString(v)
    ELSE Fail("only TLC knows how ToString writes {}", <<v>>)

Bijections(set) ==
    LET orders == Permutations(set) IN
    LET first == First(orders) IN
    {[v \in set |-> order[(CHOOSE i \in (DOMAIN first) : (first[i] = v))]] : order \in orders}

Items(s) == IF (s \in Seq(Any)) THEN s ELSE Fail("{} is not a sequence", <<s>>)

\* By insertion, as TLC sorts. `before` says of two places in `s` whether the item at the first goes first.
RECURSIVE Places(_, _)
Places(n, before) ==
    IF (n = 0) THEN <<>>
    ELSE LET done == Places((n - 1), before) IN
         LET k == (CHOOSE i \in (0 .. (n - 1)) : (\A j \in ((i + 1) .. (n - 1)) : before[n][done[j]])) IN
         ((SubSeq(done, 1, k) \o <<n>>) \o SubSeq(done, (k + 1), (n - 1)))

Sorted(s, before) == LET places == Places(Len(s), before) IN [i \in (DOMAIN s) |-> s[places[i]]]

IsInRange(v, m, n) == IF ((m > n) /\ (~(v \in Int))) THEN FALSE ELSE (IsOfKind(v, "integer") /\ (m <= v) /\ (v <= n))

IsSequence(f) == (Items(f) = f)

IsRecord(f) == IF ((DOMAIN f) \in (SUBSET STRING)) THEN TRUE ELSE Fail("{} is not a record", <<f>>)

IsTuple(f) == IF ((DOMAIN f) \in (SUBSET Int)) THEN TRUE ELSE Fail("{} is not a tuple", <<f>>)

Bag(f) == IF IsABag(f) THEN f ELSE Fail("{} is not a bag", <<f>>)

SumOfBags(set) == BagUnion({Bag(f) : f \in set})
====
