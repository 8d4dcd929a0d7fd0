------------------------------- MODULE Leases -------------------------------
(* A lock service. A lock has one holder at a time, who gets a fencing     *)
(* token that is greater than any before it. A lease may run out.          *)
EXTENDS Naturals

CONSTANTS Clients, Locks, Nobody
VARIABLES holder, token
vars == <<holder, token>>

Init == holder = [l \in Locks |-> Nobody] /\ token = [l \in Locks |-> 0]

Grant(c, l) ==
    /\ holder[l] = Nobody
    /\ holder' = [holder EXCEPT ![l] = c]
    /\ token' = [token EXCEPT ![l] = @ + 1]

Release(c, l) ==
    /\ holder[l] = c
    /\ holder' = [holder EXCEPT ![l] = Nobody]
    /\ UNCHANGED token

Expire(l) == \E c \in Clients : Release(c, l)

Next == \E l \in Locks : Expire(l) \/ \E c \in Clients : Grant(c, l) \/ Release(c, l)

TokensGrow == [][\A l \in Locks : token'[l] >= token[l]]_vars

\* For plain TLC. A log needs no bound.
FewTokens == \A l \in Locks : token[l] <= 2
=============================================================================
