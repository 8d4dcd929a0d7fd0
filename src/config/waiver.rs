//! A `[[waive]]` table.

use base::error::Result;

use super::compile::Compiler;
use super::raw;
use super::template::Expr;
use super::value_types::Spanned;
use crate::trace::Kind;

/// A known finding, which is listed and never fails a run.
pub struct Waiver {
    pub id: Option<String>,
    pub kind: Option<Kind>,
    pub action: Option<String>,
    pub when: Option<Expr>,
    pub reason: String,
}

impl Waiver {
    pub(super) fn compile(compiler: &mut Compiler, raw: &Spanned<raw::Waiver>) -> Result<Self> {
        let raw::Waiver { id, kind, action, when, reason } = raw.get_ref();
        if id.is_none() && kind.is_none() && action.is_none() {
            return Err(compiler
                .error(raw.span(), "this waiver would hide every finding")
                .fix("give an `id`, a `kind` or an `action`"));
        }
        // The condition sees the failing step's parameters, whichever action that is.
        let when = when.as_ref().map(|when| {
            compiler.locals = Expr::compile(when.get_ref(), when.span())
                .map_or(Vec::new(), |expr| expr.names().into_iter().collect());
            compiler.expr(when.get_ref(), when.span())
        });
        compiler.locals.clear();
        Ok(Self {
            id: id.clone(),
            kind: *kind,
            action: action.clone(),
            when: when.transpose()?,
            reason: reason.clone(),
        })
    }
}
