//! Whether an expression speaks of constants, a state, a step or a behaviour.

use base::error::Result;

use super::ast::{Expr, Form, Level, Role, Spec, SymbolId};
use super::builtins::Builtin;
use super::sources::Sources;

impl Spec {
    /// A parameter counts as a constant.
    pub fn level(&self, expr: &Expr) -> Level {
        let own = match (&expr.form, self.builtin(expr)) {
            (_, Some(Builtin::Enabled)) => return Level::State,
            (_, Some(Builtin::Prime | Builtin::Unchanged | Builtin::OrStutter | Builtin::Changing)) => Level::Action,
            (_, Some(Builtin::Always | Builtin::OtherTemporal)) => Level::Temporal,
            // What an instance puts in for a constant may depend on the state, but seldom does.
            (Form::Instance(_, body), _) => return self.level(body),
            (Form::Apply(symbol, _), _) => self.symbols[*symbol].level,
            (Form::Unsupported(_, level, _), _) => *level,
            _ => Level::Constant,
        };
        expr.parts().into_iter().map(|part| self.level(part)).fold(own, Level::max)
    }

    pub fn builtin(&self, expr: &Expr) -> Option<Builtin> {
        match expr.form {
            Form::Builtin(builtin, _) => Some(builtin),
            Form::Apply(symbol, _) if let Role::Builtin(builtin) = self.symbols[symbol].role => Some(builtin),
            _ => None,
        }
    }

    /// Recursive definitions take more than one round.
    pub(super) fn find_levels(&mut self, sources: &Sources) -> Result<()> {
        let mut has_risen = true;
        while std::mem::take(&mut has_risen) {
            for index in 0..self.symbols.len() {
                let level = match &self.symbols[index].role {
                    Role::Variable => Level::State,
                    Role::Definition(definition) => self.level(&definition.body),
                    _ => Level::Constant,
                };
                has_risen |= std::mem::replace(&mut self.symbols[index].level, level) < level;
            }
        }
        self.check_levels(sources)
    }

    fn check_levels(&self, sources: &Sources) -> Result<()> {
        let mut open = Vec::from_iter(self.symbols.iter().filter_map(|symbol| Some(&symbol.definition()?.body)));
        while let Some(expr) = open.pop() {
            let is_primed = matches!(self.builtin(expr), Some(Builtin::Prime | Builtin::Unchanged));
            if is_primed && expr.parts().iter().any(|part| self.level(part) > Level::State) {
                return Err(sources.error_in(expr.span, "what speaks of the next state cannot be primed again"));
            }
            if let Some(part) = self.constant_parts(expr).into_iter().find(|part| self.level(part) > Level::Constant) {
                return Err(
                    sources.error_in(part.span, "this stands for a module's constant, and depends on the state")
                );
            }
            match &expr.form {
                // Its body is checked where it is written.
                Form::Instance(replaced, _) => open.extend(replaced.iter().map(|(_, by)| by)),
                _ => open.extend(expr.parts()),
            }
        }
        Ok(())
    }

    /// What an instance, or a call into one, puts in for the constants of a module that has variables too.
    fn constant_parts<'e>(&'e self, expr: &'e Expr) -> Vec<&'e Expr> {
        match &expr.form {
            Form::Instance(replaced, _)
                if replaced.iter().any(|(symbol, _)| self.symbols[*symbol].level == Level::State) =>
            {
                replaced
                    .iter()
                    .filter(|(symbol, _)| self.symbols[*symbol].level == Level::Constant)
                    .map(|(_, by)| by)
                    .collect()
            }
            Form::Apply(symbol, args)
                if let Some(called) = self.symbols[*symbol].definition()
                    && matches!(called.body.form, Form::Instance(..)) =>
            {
                let parts = self.constant_parts(&called.body);
                let is_put_in =
                    |param: SymbolId| parts.iter().any(|part| matches!(part.form, Form::Apply(own, _) if own == param));
                called.params.iter().zip(args).filter(|(param, _)| is_put_in(**param)).map(|(_, arg)| arg).collect()
            }
            _ => Vec::new(),
        }
    }
}
