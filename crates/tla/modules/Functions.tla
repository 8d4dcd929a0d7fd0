---- MODULE Functions ----
\* tlafuzz's own text of the community module of this name.
EXTENDS Integers, Folds

Range(f) == {f[key] : key \in DOMAIN f}
Restrict(f, S) == [key \in S |-> f[key]]
RestrictDomain(f, Test(_)) == [key \in {each \in DOMAIN f : Test(each)} |-> f[key]]
RestrictValues(f, Test(_)) == RestrictDomain(f, LAMBDA key : Test(f[key]))
IsRestriction(narrow, wide) == \A key \in DOMAIN narrow : IF key \in DOMAIN wide THEN narrow[key] = wide[key] ELSE FALSE
Pointwise(f, g, T(_, _)) == [key \in DOMAIN f |-> T(f[key], g[key])]

Inverse(f, S, T) == LET images == Range(f) IN
    [image \in T |-> CHOOSE key \in S : IF image \in images THEN f[key] = image ELSE TRUE]
AntiFunction(f) == [image \in Range(f) |-> CHOOSE key \in DOMAIN f : f[key] = image]

IsInjective(f) == \A one \in DOMAIN f : \A other \in (DOMAIN f) \ {one} : f[one] # f[other]
Injection(S, T) == {f \in [S -> T] : IsInjective(f)}
Surjection(S, T) == {f \in [S -> T] : T \subseteq Range(f)}
Bijection(S, T) == {f \in Injection(S, T) : T \subseteq Range(f)}
ExistsInjection(S, T) == \E f \in Injection(S, T) : TRUE
ExistsSurjection(S, T) == \E f \in Surjection(S, T) : TRUE
ExistsBijection(S, T) == \E f \in Bijection(S, T) : TRUE

\* The least index is taken first. As in Java, every value is worked out, whether or not `op` uses it.
FoldFunctionOnSet(op(_, _), base, fun, indices) ==
    LET RECURSIVE Folded(_, _)
        Folded(soFar, rest) ==
            IF rest = {} THEN soFar
            ELSE LET next == CHOOSE least \in rest : TRUE
                     args == <<fun[next], soFar>>
                 IN <<args, Folded(op(args[1], args[2]), rest \ {next})>>[2]
    IN Folded(<<fun, base>>[2], indices)
FoldFunction(op(_, _), base, fun) == FoldFunctionOnSet(op, base, fun, DOMAIN fun)
SumFunctionOnSet(fun, indices) == FoldFunctionOnSet(LAMBDA number, sum : sum + number, 0, fun, indices)
SumFunction(fun) == SumFunctionOnSet(fun, DOMAIN fun)
====
