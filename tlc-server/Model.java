package tlafuzz;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import tla2sany.semantic.ExprNode;
import tla2sany.semantic.LevelConstants;
import tla2sany.semantic.ModuleNode;
import tla2sany.semantic.OpApplNode;
import tla2sany.semantic.OpDefNode;
import tla2sany.semantic.SemanticNode;
import tla2sany.semantic.SubstInNode;
import tla2sany.semantic.SymbolNode;
import tla2sany.st.Location;
import tlc2.tool.Action;
import tlc2.tool.StateVec;
import tlc2.tool.TLCState;
import tlc2.tool.impl.FastTool;
import tlc2.tool.impl.ModelConfig;
import tlc2.util.Context;
import tlc2.util.FP64;
import tlc2.util.Vect;
import tlc2.value.IValue;
import tlc2.value.impl.BoolValue;
import tlc2.value.impl.ModelValue;
import tlc2.value.impl.OpValue;
import tlc2.value.impl.Value;
import util.SimpleFilenameToStream;
import util.UniqueString;

/** A spec and its cfg, loaded into TLC. */
final class Model {
    private static final int MAX_INITIAL_STATES = 100_000;

    private final FastTool tool;
    private final ModuleNode root;
    private final UniqueString[] variables;
    /** Each variable as it was last read. Most are the same in the next request, and in the successors. */
    private final Value[] lastValues;
    private final byte[][] lastBytes;
    private final Map<String, SymbolNode> symbols = new HashMap<>();
    private final Map<OpDefNode, Arguments> searches = new HashMap<>();
    private final List<Property> properties = new ArrayList<>();
    private final Map<String, Term> actionConstraints = new LinkedHashMap<>();

    /** Loads NAME.tla and NAME.cfg from the working folder. */
    Model(String name) {
        FP64.Init(0);
        tool = new FastTool(name, name, new SimpleFilenameToStream(new String[] {"."}));
        root = tool.getSpecProcessor().getRootModule();
        variables = names(root.getVariableDecls()).stream().sorted()
                .map(UniqueString::uniqueStringOf).toArray(UniqueString[]::new);
        lastValues = new Value[variables.length];
        lastBytes = new byte[variables.length][];
        for (SymbolNode[] group : new SymbolNode[][] {root.getOpDefs(), root.getConstantDecls(), root.getVariableDecls()}) {
            for (SymbolNode symbol : group) {
                symbols.put(symbol.getName().toString(), symbol);
            }
        }
        if (tool.getSpecProcessor().getInitPred().size() == 0) {
            throw new IllegalArgumentException("no initial predicate");
        }
        checkAssumptions();
        for (String property : listed(tool.getModelConfig().getProperties())) {
            Action action = new Call(property, new Value[0]).prepared();
            properties.add(new Property(property, action == null ? null : term(action)));
        }
        for (String constraint : listed(tool.getModelConfig().getActionConstraints())) {
            Action action = new Call(constraint, new Value[0]).prepared();
            if (action != null) {
                actionConstraints.put(constraint, term(action));
            }
        }
    }

    private Term term(Action action) {
        return new Term(tool, action.pred, action.con);
    }

    private void checkAssumptions() {
        ExprNode[] assumptions = tool.getSpecProcessor().getAssumptions();
        boolean[] isAxiom = tool.getSpecProcessor().getAssumptionIsAxiom();
        for (int i = 0; i < assumptions.length; i++) {
            String verdict = "this assumption is false";
            try {
                if (isAxiom[i] || tool.isValid(assumptions[i])) {
                    continue;
                }
            } catch (RuntimeException failure) {
                verdict = "cannot evaluate this assumption: " + failure.getMessage();
            }
            throw new IllegalArgumentException(assumptions[i].getLocation() + " ASSUME: " + verdict);
        }
    }

    void writeOutline(Wire out) {
        ModelConfig config = tool.getModelConfig();
        out.texts(printed(variables)).texts(names(root.getConstantDecls())).texts(printed(ModelValue.mvs));
        out.texts(optional(nextName())).texts(listed(config.getInvariants()));
        out.texts(listed(config.getConstraints())).texts(optional(config.getView()));
        out.texts(listed(config.getActionConstraints()));

        OpDefNode[] operators = root.getOpDefs();
        out.number(operators.length);
        for (OpDefNode operator : operators) {
            Location place = Arguments.original(operator).getLocation();
            out.text(operator.getName().toString()).text(place.source()).number(place.beginLine());
            out.number(operator.getLevel() == LevelConstants.ActionLevel ? 1 : 0).texts(names(operator.getParams()));
        }
        out.number(properties.size());
        properties.forEach(property -> property.writeParts(out));
    }

    /** With no state before it, the state is an initial one. */
    void writeBroken(Wire out, TLCState before, TLCState state) {
        List<String> broken = new ArrayList<>();
        properties.stream().filter(it -> !it.holds(before, state)).forEach(it -> broken.add(it.name));
        actionConstraints.forEach((name, constraint) -> {
            if (before != null && !constraint.holds(before, state)) {
                broken.add(name);
            }
        });
        out.texts(broken);
    }

    private String nextName() {
        Action next = tool.getSpecProcessor().getNextPred();
        String named = tool.getModelConfig().getNext();
        SemanticNode relation = next == null ? null : next.pred;
        while (relation instanceof SubstInNode) {
            relation = ((SubstInNode) relation).getBody();
        }
        if (named.isEmpty() && relation instanceof OpApplNode) {
            SymbolNode operator = ((OpApplNode) relation).getOperator();
            SymbolNode own = symbols.get(operator.getName().toString());
            boolean isSame = operator instanceof OpDefNode && own instanceof OpDefNode
                    && Arguments.original((OpDefNode) operator) == Arguments.original((OpDefNode) own);
            return operator.getArity() == 0 && isSame ? operator.getName().toString() : "";
        }
        return named;
    }

    void writeInitial(Wire out) {
        List<TLCState> states = new ArrayList<>();
        tool.getInitStates(state -> {
            if (states.size() == MAX_INITIAL_STATES) {
                throw new IllegalArgumentException("there are more than " + MAX_INITIAL_STATES);
            }
            return states.add(state.copy());
        });
        out.number(states.size());
        states.forEach(state -> writeState(out, state));
    }

    TLCState readState(ByteBuffer in) {
        TLCState state = TLCState.Empty.createEmpty();
        for (int i = 0; i < variables.length; i++) {
            if (lastBytes[i] == null || !Wire.takes(in, lastBytes[i])) {
                int start = in.position();
                Value value = Wire.readValue(in);
                value.deepNormalize();
                lastValues[i] = value;
                lastBytes[i] = Arrays.copyOfRange(in.array(), start, in.position());
            }
            state = state.bind(variables[i], lastValues[i]);
        }
        return state;
    }

    private void writeState(Wire out, TLCState state) {
        for (int i = 0; i < variables.length; i++) {
            IValue value = state.lookup(variables[i]);
            if (value == null) {
                throw new IllegalArgumentException("it leaves the variable " + variables[i] + " unassigned");
            }
            if (value == lastValues[i]) {
                out.putAll(lastBytes[i]);
            } else {
                out.value(value);
            }
        }
    }

    /** An operator with its arguments. Making one never fails, so that both sides number calls alike. */
    final class Call {
        private final SymbolNode symbol;
        private final Value[] args;
        private Object meaning;
        private Action action;

        Call(String name, Value[] args) {
            this.symbol = symbols.get(name);
            this.args = args;
        }

        /** Finds what the name stands for after the cfg's substitutions, and binds the parameters. */
        private void prepare() {
            if (meaning != null) {
                return;
            }
            for (Value arg : args) {
                arg.deepNormalize();
            }
            meaning = tool.lookup(symbol, Context.Empty, TLCState.Empty, false);
            if (meaning instanceof OpDefNode) {
                OpDefNode definition = (OpDefNode) meaning;
                Context context = Context.Empty;
                for (int i = 0; i < args.length; i++) {
                    context = context.cons(definition.getParams()[i], args[i]);
                }
                action = new Action(definition.getBody(), context);
            }
        }

        private Action prepared() {
            prepare();
            return action;
        }

        void writeReason(Wire out, TLCState state) {
            if (prepared() == null) {
                out.number(0);
            } else {
                new Reason(term(action), state).write(out);
            }
        }

        /** A list that holds the lists of arguments, or nothing if the next-state relation never calls the operator. */
        void writeArguments(Wire out, TLCState state) {
            Action next = tool.getSpecProcessor().getNextPred();
            Arguments search = prepared() == null ? null : searches.computeIfAbsent((OpDefNode) meaning, Arguments::new);
            if (search == null || next == null || !search.isCalledBy(term(next))) {
                out.number(0);
                return;
            }
            List<Value[]> lists = new ArrayList<>();
            search.collect(term(next), state, lists);
            out.number(1).number(lists.size());
            lists.forEach(list -> List.of(list).forEach(out::value));
        }

        void writeSuccessors(Wire out, TLCState state) throws ReflectiveOperationException {
            prepare();
            if (action == null) {
                if (valueIn(state) instanceof BoolValue && !((BoolValue) valueIn(state)).val) {
                    out.number(0);
                    return;
                }
                throw new IllegalArgumentException("it is not an action: it leaves every variable unassigned");
            }
            StateVec successors = tool.getNextStates(action, state);
            out.number(successors.size());
            for (int i = 0; i < successors.size(); i++) {
                writeState(out, successors.elementAt(i));
            }
        }

        IValue valueIn(TLCState state) throws ReflectiveOperationException {
            prepare();
            if (action != null) {
                return tool.eval(action.pred, action.con, state);
            }
            if (meaning instanceof OpValue) {
                return applyOverride();
            }
            return meaning instanceof IValue ? (IValue) meaning : state.lookup(symbol.getName());
        }

        /** An operator that Java code or a table in the cfg defines. TLC versions name the method differently. */
        private IValue applyOverride() throws ReflectiveOperationException {
            java.lang.reflect.Method method;
            try {
                method = meaning.getClass().getMethod("eval", Value[].class, int.class);
            } catch (NoSuchMethodException older) {
                method = meaning.getClass().getMethod("apply", Value[].class, int.class);
            }
            return (IValue) method.invoke(meaning, args, 0);
        }
    }

    private static List<String> names(SymbolNode[] nodes) {
        return Arrays.stream(nodes).map(node -> node.getName().toString()).collect(Collectors.toList());
    }

    private static List<String> printed(Object[] items) {
        return Arrays.stream(items).map(Object::toString).collect(Collectors.toList());
    }

    private static List<String> optional(String name) {
        return name == null || name.isEmpty() ? List.of() : List.of(name);
    }

    private static List<String> listed(Vect<?> names) {
        List<String> list = new ArrayList<>();
        for (int i = 0; i < names.size(); i++) {
            list.add(names.elementAt(i).toString());
        }
        return list;
    }
}
