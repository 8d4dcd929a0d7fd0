package tlafuzz;

import java.util.ArrayList;
import java.util.List;
import tla2sany.semantic.ExprNode;
import tla2sany.semantic.LevelConstants;
import tla2sany.semantic.OpApplNode;
import tlc2.tool.TLCState;
import tlc2.tool.ToolGlobals;

/** The parts of one PROPERTY that speak of safety. */
final class Property {
    final String name;
    private final List<Term> initially = new ArrayList<>();
    private final List<Term> always = new ArrayList<>();
    private final List<Term> steps = new ArrayList<>();
    private boolean hasOtherParts;

    /** The formula is null if the cfg has put a value in its place. */
    Property(String name, Term formula) {
        this.name = name;
        if (formula != null) {
            takeApart(formula);
        }
    }

    private void takeApart(Term formula) {
        Term term = formula.unfold();
        int opcode = term.opcode();
        if (isOfOneState(formula)) {
            initially.add(term);
        } else if (opcode == ToolGlobals.OPCODE_cl || opcode == ToolGlobals.OPCODE_land) {
            List.of(term.parts()).forEach(this::takeApart);
        } else if (opcode == ToolGlobals.OPCODE_bf && hasConstantSets((OpApplNode) term.node)) {
            term.bodies(TLCState.Empty, TLCState.Empty).forEach(this::takeApart);
        } else if (opcode == ToolGlobals.OPCODE_box && term.parts()[0].unfold().opcode() == ToolGlobals.OPCODE_sa) {
            steps.add(term.parts()[0]);
        } else if (opcode == ToolGlobals.OPCODE_box && isOfOneState(term.parts()[0])) {
            always.add(term.parts()[0]);
        } else {
            hasOtherParts = true;
        }
    }

    private static boolean isOfOneState(Term term) {
        return term.level() <= LevelConstants.VariableLevel && term.unfold().level() <= LevelConstants.VariableLevel;
    }

    private static boolean hasConstantSets(OpApplNode quantifier) {
        for (ExprNode set : quantifier.getBdedQuantBounds()) {
            if (set.getLevel() != LevelConstants.ConstantLevel) {
                return false;
            }
        }
        return true;
    }

    void writeParts(Wire out) {
        out.text(name).number(initially.size() + always.size() + steps.size() > 0 ? 1 : 0).number(hasOtherParts ? 1 : 0);
    }

    /** With no state before it, the state is an initial one. */
    boolean holds(TLCState before, TLCState state) {
        boolean holds = before == null
                ? initially.stream().allMatch(part -> part.holds(state, TLCState.Empty))
                : steps.stream().allMatch(part -> part.holds(before, state));
        return holds && always.stream().allMatch(part -> part.holds(state, TLCState.Empty));
    }
}
