//! Groups a run of operators as TLC's parser does. The grammar gives each operator one level, where TLA+ gives it a
//! range, and two operators whose ranges overlap need brackets.

use tree_sitter::Node;

use super::source_file::children;

/// An expression whose operators have been grouped.
pub enum Grouped<'a> {
    /// Of a prefix before brackets, it stands for what is in the brackets.
    Operand(Node<'a>),
    /// An operator's symbol, or the node of an index or a field, with the operands and the bytes that they all cover.
    Applied(Node<'a>, Vec<Grouped<'a>>, std::ops::Range<usize>),
}

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Operand,
    Prefix,
    Infix,
    Postfix,
}

/// The grammar reads `~ (a) = b` as a call of `~`, and TLC's parser as `~ ((a) = b)`.
pub fn is_prefix_before_brackets(node: Node) -> bool {
    node.kind() == "bound_nonfix_op" && node.child(0).is_some_and(|symbol| symbol.kind() == "prefix_op_symbol")
}

pub fn is_operator_run(node: Node) -> bool {
    is_prefix_before_brackets(node)
        || matches!(
            node.kind(),
            "bound_prefix_op" | "bound_infix_op" | "bound_postfix_op" | "function_evaluation" | "record_value"
        )
}

/// Its lowest and highest precedence, and whether it groups from the left.
fn range(operator: Node) -> (u8, u8, bool) {
    match operator.kind() {
        "implies" => (1, 1, false),
        "plus_arrow" | "equiv" | "iff" | "leads_to" => (2, 2, false),
        "land" | "lor" => (3, 3, true),
        "lnot" => (4, 4, true),
        "enabled" | "unchanged" | "always" | "eventually" => (4, 15, false),
        "cdot" => (5, 14, true),
        "compose" => (6, 6, true),
        "map_to" | "map_from" => (7, 7, false),
        "cap" | "cup" => (8, 8, true),
        "setminus" => (8, 8, false),
        "dots_2" | "dots_3" => (9, 9, false),
        "dol" | "doldol" | "qq" | "hashhash" | "uplus" | "sqcap" | "sqcup" => (9, 13, true),
        "excl" => (9, 13, false),
        "wr" => (9, 14, false),
        "plus" | "plusplus" | "oplus" => (10, 10, true),
        "vert" | "vertvert" | "modmod" => (10, 11, true),
        "mod" => (10, 11, false),
        "times" => (10, 13, true),
        "powerset" | "union" | "domain" => (10, 13, false),
        "minus" | "minusminus" | "ominus" => (11, 11, true),
        "negative" => (12, 12, false),
        "mul" | "mulmul" | "amp" | "ampamp" | "odot" | "otimes" | "star" | "circ" | "bigcirc" | "bullet" => {
            (13, 13, true)
        }
        "slash" | "slashslash" | "oslash" | "div" => (13, 13, false),
        "pow" | "powpow" => (14, 14, false),
        "prime" | "sup_plus" | "asterisk" | "sup_hash" => (15, 15, false),
        "function_evaluation" | "record_value" => (16, 17, true),
        _ => (5, 5, false),
    }
}

/// The pieces in the order of the text.
fn flatten(node: Node) -> Vec<(Piece, Node)> {
    let (mut pieces, mut open) = (Vec::new(), vec![(Piece::Operand, node)]);
    while let Some((piece, node)) = open.pop() {
        if piece != Piece::Operand || !is_operator_run(node) {
            pieces.push((piece, node));
            continue;
        }
        let (parts, operand) = (children(node), Piece::Operand);
        match (node.kind(), &parts[..]) {
            ("bound_nonfix_op", &[symbol, _]) => {
                pieces.extend(
                    children(symbol).into_iter().map(|symbol| (Piece::Prefix, symbol)).chain([(operand, node)]),
                );
            }
            ("bound_prefix_op", &[symbol, right]) => open.extend([(operand, right), (Piece::Prefix, symbol)]),
            ("bound_infix_op", &[left, symbol, right]) => {
                open.extend([(operand, right), (Piece::Infix, symbol), (operand, left)]);
            }
            ("bound_postfix_op", &[left, symbol]) => open.extend([(Piece::Postfix, symbol), (operand, left)]),
            (_, parts) => {
                open.extend([(Piece::Postfix, node)].into_iter().chain(parts.first().map(|it| (operand, *it))))
            }
        }
    }
    pieces
}

impl<'a> Grouped<'a> {
    /// The error is a pair of operators that need brackets.
    pub fn of(node: Node<'a>) -> Result<Self, [Node<'a>; 2]> {
        let (mut operands, mut waiting) = (Vec::new(), Vec::<(Piece, Node)>::new());
        for (piece, node) in flatten(node) {
            while matches!(piece, Piece::Infix | Piece::Postfix)
                && let Some(&(before_piece, before)) = waiting.last()
            {
                let ((low, high, from_left), (own_low, own_high, _)) = (range(before), range(node));
                if high < own_low {
                    break;
                }
                if low <= own_high && !(from_left && before.kind() == node.kind()) {
                    return Err([before, node]);
                }
                waiting.pop();
                Self::apply(before_piece, before, &mut operands);
            }
            match piece {
                Piece::Operand => operands.push(Self::Operand(node)),
                Piece::Postfix => Self::apply(piece, node, &mut operands),
                _ => waiting.push((piece, node)),
            }
        }
        waiting.into_iter().rev().for_each(|(piece, node)| Self::apply(piece, node, &mut operands));
        operands.pop().ok_or([node; 2])
    }

    fn apply(piece: Piece, operator: Node<'a>, operands: &mut Vec<Self>) {
        let mut own = operands.split_off(operands.len().saturating_sub(if piece == Piece::Infix { 2 } else { 1 }));
        let start = own.first().map_or(usize::MAX, |first| first.bytes().start).min(operator.start_byte());
        let end = own.last().map_or(0, |last| last.bytes().end).max(operator.end_byte());
        // `A \X B \X C` is a set of triples, and a long run of `\/` need not be a deep tree.
        if matches!(operator.kind(), "times" | "land" | "lor")
            && let [Self::Applied(inner, firsts, _), _] = &mut own[..]
            && inner.kind() == operator.kind()
        {
            let mut all = std::mem::take(firsts);
            all.extend(own.pop());
            own = all;
        }
        operands.push(Self::Applied(operator, own, start..end));
    }

    fn bytes(&self) -> std::ops::Range<usize> {
        match self {
            Self::Operand(node) => node.byte_range(),
            Self::Applied(_, _, bytes) => bytes.clone(),
        }
    }
}
