package tlafuzz;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import tla2sany.semantic.ExprNode;
import tla2sany.semantic.OpApplNode;
import tla2sany.semantic.OpDeclNode;
import tla2sany.semantic.SymbolNode;
import tla2sany.st.Location;
import tlc2.tool.TLCState;
import tlc2.tool.ToolGlobals;
import tlc2.value.impl.Enumerable;
import tlc2.value.impl.SetEnumValue;
import tlc2.value.impl.Value;
import tlc2.value.impl.ValueEnumeration;
import util.UniqueString;

/** Says why an action is disabled: the false conjunct that was furthest along, and the values in it. */
final class Reason {
    private static final int MOST_VALUES = 6;
    private static final Map<String, List<String>> LINES = new HashMap<>();

    private final TLCState state;
    private final TLCState next = TLCState.Empty.createEmpty();
    /** How many variables have a value, and how many conjuncts have held, on the way here. */
    private int assigned;
    private int held;
    private boolean isEnabled;
    private int furthest = -1;
    private Term blamed;
    private final Map<String, Value> values = new LinkedHashMap<>();

    Reason(Term action, TLCState state) {
        this.state = state;
        walk(action, () -> isEnabled = true);
    }

    /** A list of one reason, or of none if the action is enabled. */
    void write(Wire out) {
        if (isEnabled || blamed == null) {
            out.number(0);
            return;
        }
        Location place = blamed.node.getLocation();
        out.number(1).number(furthest).number(blamed.opcode() == ToolGlobals.OPCODE_case ? 1 : 0);
        out.number(place.beginLine()).text(place.source()).text(text(blamed)).number(values.size());
        values.forEach((name, value) -> out.text(name).value(value));
    }

    /** Takes the parts in TLC's order, and goes on with each way in which the formula holds. */
    private void walk(Term formula, Runnable then) {
        Term term = formula.unfoldUntil(definition -> definition.getInRecursive() && definition.getLevel() < 2);
        Term[] parts = term.parts();
        switch (term.opcode()) {
            case ToolGlobals.OPCODE_cl:
            case ToolGlobals.OPCODE_land:
                walkAll(List.of(parts), then);
                break;
            case ToolGlobals.OPCODE_bf:
                walkAll(term.bodies(state, next), then);
                break;
            case ToolGlobals.OPCODE_dl:
            case ToolGlobals.OPCODE_lor:
                branch(term, then, each -> List.of(parts).forEach(part -> walk(part, each)));
                break;
            case ToolGlobals.OPCODE_be:
                branch(term, then, each -> term.bodies(state, next).forEach(body -> walk(body, each)));
                break;
            case ToolGlobals.OPCODE_ite:
            case ToolGlobals.OPCODE_case:
                Term arm = term.arm(state, next);
                if (arm == null) {
                    blame(term, false);
                } else {
                    walk(arm, then);
                }
                break;
            case ToolGlobals.OPCODE_implies:
                walkAll(parts[0].holds(state, next) ? List.of(parts[1]) : List.of(), then);
                break;
            case ToolGlobals.OPCODE_sa:
                branch(term, then, each -> {
                    walk(parts[0], each);
                    keep(term, List.of(parts[1]), each);
                });
                break;
            case ToolGlobals.OPCODE_aa:
                walk(parts[0], () -> test(term, !isKept(parts[1]), then));
                break;
            case ToolGlobals.OPCODE_unchanged:
                keep(term, List.of(parts), then);
                break;
            default:
                assignOrTest(term, then);
        }
    }

    private void walkAll(List<Term> all, Runnable then) {
        if (all.isEmpty()) {
            then.run();
        } else {
            walk(all.get(0), () -> walkAll(all.subList(1, all.size()), then));
        }
    }

    /** Of the branches that give no variable a value, one is as good as all. */
    private void branch(Term whole, Runnable then, Consumer<Runnable> branches) {
        int assignedBefore = assigned;
        int furthestBefore = furthest;
        boolean[] hasHeld = new boolean[2];
        branches.accept(() -> {
            boolean isRepeat = assigned == assignedBefore && hasHeld[1];
            hasHeld[0] = true;
            hasHeld[1] |= assigned == assignedBefore;
            if (!isRepeat && !isEnabled) {
                then.run();
            }
        });
        // Where every branch fails at its first conjunct, none of them is more to blame than another.
        if (!hasHeld[0]) {
            blame(whole, furthestBefore < furthest);
        }
    }

    private void assignOrTest(Term term, Runnable then) {
        boolean mayAssign = term.opcode() == ToolGlobals.OPCODE_eq || term.opcode() == ToolGlobals.OPCODE_in;
        SymbolNode variable = mayAssign ? term.tool.getPrimedVar(term.parts()[0].node, term.context, false) : null;
        if (variable == null || next.lookup(variable.getName()) != null) {
            test(term, term.holds(state, next), then);
        } else if (term.opcode() == ToolGlobals.OPCODE_eq) {
            assign(variable.getName(), term.parts()[1].value(state, next), then);
        } else {
            ValueEnumeration members = ((Enumerable) term.parts()[1].value(state, next)).elements();
            branch(term, then, each -> {
                for (Value member = members.nextElement(); member != null; member = members.nextElement()) {
                    assign(variable.getName(), member, each);
                }
            });
        }
    }

    private void keep(Term whole, List<Term> items, Runnable then) {
        if (items.isEmpty()) {
            then.run();
            return;
        }
        Term item = items.get(0).unfoldUntil(definition -> definition.getArity() > 0);
        Runnable rest = () -> keep(whole, items.subList(1, items.size()), then);
        if (item.opcode() == ToolGlobals.OPCODE_tup) {
            keep(whole, List.of(item.parts()), rest);
        } else if (item.meaning() instanceof OpDeclNode && next.lookup(((OpDeclNode) item.meaning()).getName()) == null) {
            assign(((OpDeclNode) item.meaning()).getName(), item.value(state, next), rest);
        } else {
            test(whole, isKept(item), rest);
        }
    }

    private boolean isKept(Term item) {
        return item.value(state, TLCState.Empty).equals(item.value(next, TLCState.Empty));
    }

    private void assign(UniqueString variable, Value value, Runnable then) {
        next.bind(variable, value);
        assigned++;
        test(null, true, then);
        assigned--;
        next.unbind(variable);
    }

    private void test(Term conjunct, boolean holds, Runnable then) {
        if (holds) {
            held++;
            then.run();
            held--;
        } else {
            blame(conjunct, false);
        }
    }

    private void blame(Term conjunct, boolean winsTies) {
        if (held > furthest || held == furthest && winsTies) {
            furthest = held;
            blamed = conjunct;
            values.clear();
            gatherWithin(conjunct);
        }
    }

    private void gatherWithin(Term term) {
        List<Term> parts = new ArrayList<>();
        ExprNode[] sets = term.node instanceof OpApplNode ? ((OpApplNode) term.node).getBdedQuantBounds() : null;
        for (ExprNode set : sets == null ? new ExprNode[0] : sets) {
            parts.add(new Term(term.tool, set, term.context));
        }
        for (Term part : term.parts()) {
            parts.add(term.opcode() == ToolGlobals.OPCODE_case ? part.parts()[0] : part);
        }
        parts.stream().filter(part -> part != null && part.node instanceof OpApplNode).forEach(this::gather);
    }

    /** The largest parts that have a name, such as owner[j] or Len(queue). */
    private void gather(Term term) {
        int opcode = term.opcode();
        boolean isWord = Character.isLetterOrDigit(((OpApplNode) term.node).getOperator().getName().toString().charAt(0));
        boolean isPath = opcode == ToolGlobals.OPCODE_fa || opcode == ToolGlobals.OPCODE_rs || opcode == ToolGlobals.OPCODE_prime;
        if (values.size() == MOST_VALUES || values.containsKey(text(term))) {
            return;
        }
        Value value = isPath || opcode == 0 && isWord ? shownValue(term) : null;
        if (value == null) {
            gatherWithin(term);
        } else {
            values.put(text(term), value);
        }
    }

    /** Null for what uses a name that is bound further in, and for a set that is only described. */
    private Value shownValue(Term term) {
        try {
            Value value = term.value(state, next);
            if (value instanceof Enumerable && !(value instanceof SetEnumValue)) {
                return null;
            }
            return Wire.copy(value);
        } catch (RuntimeException failure) {
            return null;
        }
    }

    /** A module that came in a jar has no file here. */
    private static String text(Term term) {
        Location place = term.node.getLocation();
        try {
            if (!LINES.containsKey(place.source())) {
                LINES.put(place.source(), Files.readAllLines(Path.of(place.source() + ".tla")));
            }
            List<String> lines = LINES.get(place.source());
            String text = String.join("\n", lines.subList(place.beginLine() - 1, place.endLine()));
            int end = text.length() - lines.get(place.endLine() - 1).length() + place.endColumn();
            return text.substring(place.beginColumn() - 1, end);
        } catch (IOException | IndexOutOfBoundsException unreadable) {
            return place.toString();
        }
    }
}
