package tlafuzz;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Predicate;
import tla2sany.semantic.ExprOrOpArgNode;
import tla2sany.semantic.LabelNode;
import tla2sany.semantic.LetInNode;
import tla2sany.semantic.LevelNode;
import tla2sany.semantic.OpApplNode;
import tla2sany.semantic.OpDefNode;
import tla2sany.semantic.SemanticNode;
import tla2sany.semantic.Subst;
import tla2sany.semantic.SubstInNode;
import tlc2.tool.BuiltInOPs;
import tlc2.tool.EvalControl;
import tlc2.tool.IContextEnumerator;
import tlc2.tool.TLCState;
import tlc2.tool.ToolGlobals;
import tlc2.tool.impl.FastTool;
import tlc2.util.Context;
import tlc2.value.impl.BoolValue;
import tlc2.value.impl.LazyValue;
import tlc2.value.impl.Value;

/** An expression, with what its names stand for. */
final class Term {
    private static final int MOST_UNFOLDINGS = 1_000;

    final FastTool tool;
    final SemanticNode node;
    final Context context;

    Term(FastTool tool, SemanticNode node, Context context) {
        this.tool = tool;
        this.node = node;
        this.context = context;
    }

    /** Zero unless it applies an operator of the language. */
    int opcode() {
        return node instanceof OpApplNode ? BuiltInOPs.getOpCode(((OpApplNode) node).getOperator().getName()) : 0;
    }

    int level() {
        return ((LevelNode) node).getLevel();
    }

    /** The OTHER of a CASE has a null for its condition. */
    Term[] parts() {
        ExprOrOpArgNode[] args = node instanceof OpApplNode ? ((OpApplNode) node).getArgs() : new ExprOrOpArgNode[0];
        Term[] parts = new Term[args.length];
        Arrays.setAll(parts, i -> args[i] == null ? null : new Term(tool, args[i], context));
        return parts;
    }

    /** What the operator that it applies stands for, or null. */
    Object meaning() {
        boolean isNamed = node instanceof OpApplNode && opcode() == 0;
        return isNamed ? tool.lookup(((OpApplNode) node).getOperator(), context, false) : null;
    }

    Term unfold() {
        return unfoldUntil(definition -> false);
    }

    /** Follows names to a form of the language, or to the call of a definition at which it is to stop. */
    Term unfoldUntil(Predicate<OpDefNode> stops) {
        Term term = this;
        for (int count = 0; count < MOST_UNFOLDINGS; count++) {
            Term inner = term.unfoldOnce(stops);
            if (inner == null) {
                break;
            }
            term = inner;
        }
        return term;
    }

    private Term unfoldOnce(Predicate<OpDefNode> stops) {
        if (node instanceof LetInNode) {
            return new Term(tool, ((LetInNode) node).getBody(), context);
        }
        if (node instanceof LabelNode) {
            return new Term(tool, ((LabelNode) node).getBody(), context);
        }
        if (node instanceof SubstInNode) {
            Context inner = context;
            for (Subst subst : ((SubstInNode) node).getSubsts()) {
                inner = inner.cons(subst.getOp(), tool.getVal(subst.getExpr(), context, false));
            }
            return new Term(tool, ((SubstInNode) node).getBody(), inner);
        }
        Object meaning = meaning();
        if (meaning instanceof LazyValue) {
            return new Term(tool, ((LazyValue) meaning).expr, ((LazyValue) meaning).con);
        }
        if (meaning instanceof OpDefNode && ((OpDefNode) meaning).getBody() != null && !stops.test((OpDefNode) meaning)) {
            OpDefNode definition = (OpDefNode) meaning;
            Context inner = tool.getOpContext(definition, ((OpApplNode) node).getArgs(), context, false);
            return new Term(tool, definition.getBody(), inner);
        }
        return opcode() == ToolGlobals.OPCODE_nop ? parts()[0] : null;
    }

    /** Of a quantifier: its body, for each value of the names that it binds. */
    List<Term> bodies(TLCState state, TLCState next) {
        List<Term> bodies = new ArrayList<>();
        IContextEnumerator contexts = tool.contexts((OpApplNode) node, context, state, next, EvalControl.Clear);
        for (Context each = contexts.nextElement(); each != null; each = contexts.nextElement()) {
            bodies.add(new Term(tool, parts()[0].node, each));
        }
        return bodies;
    }

    /** Of an IF or a CASE: the result whose condition holds, or null. */
    Term arm(TLCState state, TLCState next) {
        Term[] parts = parts();
        if (opcode() == ToolGlobals.OPCODE_ite) {
            return parts[parts[0].holds(state, next) ? 1 : 2];
        }
        for (Term arm : parts) {
            if (arm.parts()[0] == null || arm.parts()[0].holds(state, next)) {
                return arm.parts()[1];
            }
        }
        return null;
    }

    Value value(TLCState state, TLCState next) {
        return (Value) tool.eval(node, context, state, next, EvalControl.Clear);
    }

    boolean holds(TLCState state, TLCState next) {
        Value value = value(state, next);
        if (!(value instanceof BoolValue)) {
            throw new IllegalArgumentException(node.getLocation() + " is neither TRUE nor FALSE");
        }
        return ((BoolValue) value).val;
    }
}
