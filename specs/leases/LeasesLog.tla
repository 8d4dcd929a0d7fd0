----------------------------- MODULE LeasesLog -----------------------------
(* What each line of the service's log is in the model.                    *)
EXTENDS Leases

Line(e) ==
    CASE e.msg = "granted" -> /\ Grant(e.client, e.lock)
                              /\ token'[e.lock] = e.token
      [] e.msg = "denied" -> holder[e.lock] # Nobody /\ UNCHANGED vars
      \* The line does not say who held the lock.
      [] e.msg = "released" -> \E c \in Clients : Release(c, e.lock)
      [] OTHER -> UNCHANGED vars

\* The service notices that a lease has run out when the next client asks, and says so in that line.
Lapse(e) == e.msg = "granted" /\ e.took_over /\ Expire(e.lock)
=============================================================================
