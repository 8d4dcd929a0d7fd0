----------------------------- MODULE RaftSafety -----------------------------
(* What Raft promises, held against what its nodes show and send. It says   *)
(* nothing of how they get there. An entry is <<term, value>>.              *)
EXTENDS Naturals, Sequences
CONSTANTS Nodes, null
VARIABLES node,       \* what each node last showed
          votes,      \* <<term, voter, candidate>>
          leaders,    \* <<term, leader>>
          committed,  \* the longest log that any node has committed
          terms       \* <<index, term>>: the entry was committed in that term, or before it
vars == <<node, votes, leaders, committed, terms>>

Init == /\ node = [n \in Nodes |-> [term |-> 0, role |-> "follower", log |-> <<>>, commit |-> 0]]
        /\ votes = {} /\ leaders = {} /\ committed = <<>> /\ terms = {}
Next == UNCHANGED vars

Min(a, b) == IF a < b THEN a ELSE b
Agree(a, b, length) == SubSeq(a, 1, length) = SubSeq(b, 1, length)

VotesIn(e) ==
    LET sent == {e.send[i] : i \in DOMAIN e.send}
    IN  {<<s.msg.term, e.node, s.to>> : s \in {s \in sent : s.msg.type = "vote" /\ ~s.msg.reject}}
        \cup {<<s.msg.term, e.node, e.node>> : s \in {s \in sent : s.msg.type = "ask"}}

Step(e) == LET s == e.state IN
    /\ node' = [node EXCEPT ![e.node] = s]
    /\ votes' = votes \cup VotesIn(e)
    /\ leaders' = IF s.role = "leader" THEN leaders \cup {<<s.term, e.node>>} ELSE leaders
    /\ s.commit <= Len(s.log)
    /\ committed' = IF s.commit > Len(committed) THEN SubSeq(s.log, 1, s.commit) ELSE committed
    /\ terms' = IF s.commit > Len(committed) THEN terms \cup {<<s.commit, s.term>>} ELSE terms
    \* What is committed stays so.
    /\ Agree(s.log, committed, Min(s.commit, Len(committed)))
    \* A node votes once in a term.
    /\ \A new \in VotesIn(e) : \A other \in Nodes \ {new[3]} : <<new[1], e.node, other>> \notin votes
    \* A client is told of success only when its entry is committed.
    /\ \A i \in DOMAIN e.reply : LET r == e.reply[i].body IN
           r.ok => (r.index <= Len(committed') /\ committed'[r.index] = r.entry)

OneLeaderInATerm == \A n \in Nodes : node[n].role = "leader" =>
    \A other \in Nodes \ {n} : <<node[n].term, other>> \notin leaders

LeadersHaveWhatWasCommitted == \A n \in Nodes : node[n].role = "leader" =>
    \A t \in terms : t[2] <= node[n].term => (t[1] <= Len(node[n].log) /\ node[n].log[t[1]] = committed[t[1]])

\* Two logs with the same term at an index are the same up to it.
LogsMatch == \A a, b \in Nodes : LET x == node[a].log  y == node[b].log IN
    \A i \in 1..Min(Len(x), Len(y)) : x[i][1] = y[i][1] => (x[i] = y[i] /\ (i > 1 => x[i - 1] = y[i - 1]))
=============================================================================
