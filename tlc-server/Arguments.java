package tlafuzz;

import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import tla2sany.semantic.LevelConstants;
import tla2sany.semantic.OpDefNode;
import tla2sany.semantic.SemanticNode;
import tlc2.tool.TLCState;
import tlc2.tool.ToolGlobals;
import tlc2.value.impl.Value;

/** Finds the arguments with which a relation calls one operator. */
final class Arguments {
    private final OpDefNode operator;
    private final Map<SemanticNode, Boolean> callers = new IdentityHashMap<>();

    Arguments(OpDefNode operator) {
        this.operator = original(operator);
    }

    /** The definition as it is written, of which instances make copies. */
    static OpDefNode original(OpDefNode definition) {
        return definition.getSource() == definition ? definition : original(definition.getSource());
    }

    private boolean isWanted(Object meaning) {
        return meaning instanceof OpDefNode && original((OpDefNode) meaning) == operator;
    }

    boolean isCalledBy(Term formula) {
        Term term = formula.unfoldUntil(this::isWanted);
        return callers.computeIfAbsent(term.node, node -> search(term));
    }

    private boolean search(Term formula) {
        Deque<SemanticNode> open = new ArrayDeque<>(List.of(formula.node));
        Set<SemanticNode> seen = Collections.newSetFromMap(new IdentityHashMap<>());
        while (!open.isEmpty()) {
            SemanticNode node = open.pop();
            Object meaning = new Term(formula.tool, node, formula.context).meaning();
            if (isWanted(meaning)) {
                return true;
            }
            SemanticNode[] parts = node.getChildren();
            for (SemanticNode part : parts == null ? new SemanticNode[0] : parts) {
                if (part != null && seen.add(part)) {
                    open.push(part);
                }
            }
            if (meaning instanceof OpDefNode && seen.add((OpDefNode) meaning)) {
                open.push((OpDefNode) meaning);
            }
        }
        return false;
    }

    /** Conjuncts that speak of one state count as conditions, and the other actions are passed by. */
    void collect(Term formula, TLCState state, List<Value[]> lists) {
        if (formula == null || !isCalledBy(formula)) {
            return;
        }
        Term term = formula.unfoldUntil(this::isWanted);
        Term[] parts = term.parts();
        switch (term.opcode()) {
            case ToolGlobals.OPCODE_dl:
            case ToolGlobals.OPCODE_lor:
            case ToolGlobals.OPCODE_sa:
                List.of(parts).forEach(part -> collect(part, state, lists));
                break;
            case ToolGlobals.OPCODE_cl:
            case ToolGlobals.OPCODE_land:
            case ToolGlobals.OPCODE_aa:
            case ToolGlobals.OPCODE_implies:
                for (Term part : parts) {
                    boolean isCondition = part.unfold().level() <= LevelConstants.VariableLevel && !isCalledBy(part);
                    if (isCondition && !(term.opcode() == ToolGlobals.OPCODE_aa || part.holds(state, TLCState.Empty))) {
                        break;
                    }
                    collect(part, state, lists);
                }
                break;
            case ToolGlobals.OPCODE_be:
            case ToolGlobals.OPCODE_bf:
                term.bodies(state, TLCState.Empty).forEach(body -> collect(body, state, lists));
                break;
            case ToolGlobals.OPCODE_ite:
            case ToolGlobals.OPCODE_case:
                collect(term.arm(state, TLCState.Empty), state, lists);
                break;
            default:
                if (isWanted(term.meaning())) {
                    lists.add(List.of(parts).stream().map(arg -> arg.value(state, TLCState.Empty)).toArray(Value[]::new));
                }
        }
    }
}
