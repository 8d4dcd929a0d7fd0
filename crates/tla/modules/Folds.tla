---- MODULE Folds ----
\* tlafuzz's own text of the community module of this name.

MapThenFoldSet(op(_, _), base, f(_), choose(_), S) ==
    LET RECURSIVE Folded(_)
        Folded(rest) == IF rest = {} THEN base ELSE LET next == choose(rest) IN op(f(next), Folded(rest \ {next}))
    IN Folded(S)
====
