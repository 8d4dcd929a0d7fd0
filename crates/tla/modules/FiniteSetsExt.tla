---- MODULE FiniteSetsExt ----
\* tlafuzz's own text of the community module of this name.
EXTENDS Integers, FiniteSets, Folds, Functions

FoldSet(op(_, _), base, set) == FoldFunctionOnSet(op, base, [member \in set |-> member], set)
ReduceSet(op(_, _), set, acc) == FoldSet(op, acc, set)
MapThenSumSet(op(_), set) == FoldSet(LAMBDA member, sum : sum + op(member), 0, set)
SumSet(set) == MapThenSumSet(LAMBDA number : number, set)
ProductSet(set) == FoldSet(LAMBDA number, product : product * number, 1, set)

Max(S) == CHOOSE top \in S : ~\E other \in S : other > top
Min(S) == CHOOSE bottom \in S : ~\E other \in S : other < bottom

FlattenSet(S) == UNION S
SymDiff(A, B) == (A \cup B) \ (A \cap B)
Quantify(S, P(_)) == Cardinality({member \in S : P(member)})
kSubset(k, S) == UNION {{part \in {each : each \in SUBSET S} : size = Cardinality(part)} : size \in {k}}
Choices(Sets) == FoldSet(LAMBDA set, soFar : {taken \cup {member} : taken \in soFar, member \in set}, {{}}, Sets)
ChooseUnique(S, P(_)) == LET fitting == {member \in S : P(member)} IN CHOOSE only \in fitting : fitting = {only}
====
