---- MODULE Registers ----
\* Ten registers that each take M values, which is 10 * M ways to call one action. A server that
\* says yes to everything conforms.
EXTENDS Naturals
CONSTANT M
VARIABLE held

Ids == 1..10
Numbers == 1..M

Init == held = [i \in Ids |-> 0]
Store(i, n) == held' = [held EXCEPT ![i] = n]
Next == \E i \in Ids, n \in Numbers : Store(i, n)
====
