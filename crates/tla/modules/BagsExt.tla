---- MODULE BagsExt ----
\* tlafuzz's own text of the community module of this name.
LOCAL INSTANCE Bags
LOCAL INSTANCE Integers

BagAdd(B, x) == B (+) SetToBag({x})
BagRemove(B, x) == B (-) SetToBag({x})
BagRemoveAll(B, x) == [member \in {each \in DOMAIN B : each # x} |-> B[member]]

\* The least member is taken first, and `op` has the result so far on its left.
FoldBag(op(_, _), base, B) ==
    LET RECURSIVE Folded(_, _)
        Folded(soFar, rest) ==
            IF DOMAIN rest = {} THEN soFar
            ELSE LET next == CHOOSE least \in DOMAIN rest : TRUE IN <<soFar, Folded(op(soFar, next), BagRemove(rest, next))>>[2]
    IN Folded(base, B)
SumBag(B) == FoldBag(LAMBDA sum, number : sum + number, 0, B)
ProductBag(B) == FoldBag(LAMBDA product, number : product * number, 1, B)

\* The copies of each member are folded into `base` first. As in the community's module, `choose` is not used.
MapThenFoldBag(op(_, _), base, f(_), choose(_), B) ==
    LET RECURSIVE Copies(_, _)
        Copies(image, count) == IF count = 0 THEN base ELSE op(Copies(image, count - 1), image)
        RECURSIVE Folded(_)
        Folded(rest) ==
            IF rest = {} THEN base
            ELSE LET next == CHOOSE least \in rest : TRUE IN op(Copies(f(next), B[next]), Folded(rest \ {next}))
    IN Folded(DOMAIN B)
====
