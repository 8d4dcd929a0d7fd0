------------------------------- MODULE Paxos -------------------------------
(* Single-decree Paxos, as its nodes show it. Each action takes one record: *)
(* an input to a node, with the node's answer. Watch holds the nodes only   *)
(* to the invariants. Step also holds each answer to the protocol's rules.  *)
(* Ballots and values count from 1, so 0 is none.                           *)
EXTENDS Naturals, Sequences, FiniteSets
CONSTANTS Nodes, null
VARIABLES node,      \* what each node last showed
          ballots,   \* those that have been begun
          promises,  \* <<from, message>> for each that a proposer has received
          votes,     \* <<node, ballot, value>>
          chosen     \* the values that have had a majority's votes in one ballot
vars == <<node, ballots, promises, votes, chosen>>

Blank == [promised |-> 0, voted |-> 0, value |-> 0, ballot |-> 0, phase |-> "idle", backers |-> <<>>, proposal |-> 0]
Init == node = [n \in Nodes |-> Blank] /\ ballots = {} /\ promises = {} /\ votes = {} /\ chosen = {}
Next == UNCHANGED vars

IsMajority(S) == 2 * Cardinality(S) > Cardinality(Nodes)
Members(list) == {list[i] : i \in DOMAIN list}
Sends(e, type) == \E i \in DOMAIN e.send : e.send[i].msg.type = type
Gets(e, type) == e.op = "recv" /\ e.msg.type = type

Watch(e) == LET s == e.state IN
    /\ node' = [node EXCEPT ![e.node] = s]
    /\ ballots' = IF Sends(e, "prepare") THEN ballots \cup {s.ballot} ELSE ballots
    /\ promises' = IF Gets(e, "promise") THEN promises \cup {<<e.from, e.msg>>} ELSE promises
    /\ votes' = IF Sends(e, "vote") THEN votes \cup {<<e.node, s.voted, s.value>>} ELSE votes
    /\ chosen' = IF Sends(e, "vote") /\ IsMajority({n \in Nodes : <<n, s.voted, s.value>> \in votes'})
                 THEN chosen \cup {s.value} ELSE chosen

\* The value of the highest ballot in which any of a majority has voted, if there is one.
IsSafe(value, heard) == \E Q \in SUBSET heard :
    /\ IsMajority({p[1] : p \in Q})
    /\ \E top \in Q : (\A p \in Q : p[2].voted <= top[2].voted) /\ (top[2].voted = 0 \/ top[2].value = value)

Step(e) == LET s == e.state  old == node[e.node] IN
    /\ Watch(e)
    /\ s.promised >= old.promised
    /\ s.voted <= s.promised
    /\ Sends(e, "vote") => (s.voted >= old.promised /\ s.value = e.msg.value)
    /\ Sends(e, "prepare") => s.ballot \notin ballots
    /\ Gets(e, "promise") => LET heard == {p \in promises' : p[2].ballot = s.ballot}
                                 promisers == {p[1] : p \in heard} IN
        /\ s.phase = "preparing" => Members(s.backers) \subseteq promisers
        /\ Sends(e, "accept") =>
            /\ IsMajority(promisers)
            /\ IsSafe(s.proposal, heard)

OneValueIsChosen == Cardinality(chosen) <= 1
DecisionsWereChosen == \A n \in Nodes : node[n].phase = "decided" => node[n].proposal \in chosen
=============================================================================
