------------------------------- MODULE Consul -------------------------------
(* Consul's key-value store, as one server would have it.                  *)
CONSTANTS Keys, Values, NoValue

VARIABLE value

Exists(k) == value[k] # NoValue

Init == value = [k \in Keys |-> NoValue]

Put(k, v) == value' = [value EXCEPT ![k] = v]
Create(k, v) == ~Exists(k) /\ Put(k, v)
\* Consul also says "true" for a key that is absent.
Delete(k) == Put(k, NoValue)
Get(k) == Exists(k) /\ UNCHANGED value
List == (\E k \in Keys : Exists(k)) /\ UNCHANGED value

Next ==
    \/ \E k \in Keys, v \in Values : Put(k, v) \/ Create(k, v)
    \/ \E k \in Keys : Delete(k) \/ Get(k)
    \/ List

Spec == Init /\ [][Next]_value

Present == {k \in Keys : Exists(k)}
=============================================================================
