//! The names that a template sees, and saving into them.

use std::sync::Arc;

use itertools::Itertools;
use minijinja::Value;
use minijinja::value::{Enumerator, Object};

use super::cookie_jar::{Jar, set_by};
use super::reply::{Reply, parse_body};
use crate::config::{COOKIES, Config, PINS, REQUEST, Save, Tape, Unrendered, from_json};
use crate::trace::Args;

/// A small map that remembers the order of its last writes.
#[derive(Clone, Debug, Default)]
pub struct Names(Vec<(Value, Value)>);

impl Names {
    pub fn get(&self, key: &Value) -> Option<Value> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.clone())
    }

    pub fn set(&mut self, key: impl Into<Value>, value: impl Into<Value>) {
        let key = key.into();
        self.0.retain(|(name, _)| *name != key);
        self.0.push((key, value.into()));
    }

    fn set_at(&mut self, path: &[Value], value: Value) {
        match path {
            [] => {}
            [key] => self.set(key, value),
            [key, rest @ ..] => {
                let entries = self.get(key).and_then(|table| table.as_object()?.try_iter_pairs());
                let mut table = Self(entries.map(Iterator::collect).unwrap_or_default());
                table.set_at(rest, value);
                self.set(key, Value::from_object(table));
            }
        }
    }

    pub fn holds(&self, path: &[Value]) -> bool {
        let inner = |table: Value, key| table.get_item(key).ok().filter(|value| !value.is_undefined());
        path.split_first().and_then(|(name, keys)| keys.iter().try_fold(self.get(name)?, inner)).is_some()
    }

    pub fn apply(&mut self, writes: &[Write]) {
        writes.iter().for_each(|(path, value)| self.set_at(path, value.clone()));
    }
}

impl Object for Names {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.iter().map(|(key, _)| key.clone()).collect())
    }
}

/// A path into the saved names, and the value for it.
pub type Write = (Vec<Value>, Value);

/// Evaluates every save before any is made, so that each reads the old values.
pub fn writes(saves: &[Save], scope: &Value) -> Result<Vec<Write>, Unrendered> {
    let write = |save: &Save| {
        let indices = save.indices.iter().map(|index| index.defined(scope));
        let path = std::iter::once(Ok(Value::from(save.name.as_str()))).chain(indices).collect::<Result<_, _>>()?;
        Ok((path, save.value.defined(scope)?))
    };
    saves.iter().map(write).collect()
}

/// What a login or a preparing command saves is taken for a secret, unless its name says that it is an id.
pub fn hide(writes: &[Write], keep: fn(&str)) {
    let is_id = |path: &[Value]| {
        path[0].as_str().is_some_and(|name| name == "id" || name.ends_with("_id") && !name.contains("session"))
    };
    writes.iter().filter(|(path, _)| !is_id(path)).filter_map(|(_, value)| value.as_str()).for_each(keep);
}

/// The config, for its `target.pin`.
#[derive(Clone)]
pub struct Pins(pub Arc<Config>);

impl std::fmt::Debug for Pins {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(PINS)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub args: Option<Args>,
    /// What the actor's login saved, which hides the shared names.
    pub private: Option<Arc<Names>>,
    pub names: Arc<Names>,
    pub old: Option<Arc<Names>>,
    pub reply: Option<Arc<Reply>>,
    pub first: Option<Arc<Reply>>,
    pub sent: Option<bytes::Bytes>,
    pub tape: Option<Arc<Tape>>,
    pub pins: Option<Pins>,
    /// The actor's cookies.
    pub jar: Option<Jar>,
    /// The request that is being signed.
    pub request: Option<Value>,
}

impl Scope {
    /// For the saves of a command, which printed this.
    pub fn with_output(mut self, output: String) -> Self {
        for name in ["stdout", "output"] {
            Arc::make_mut(&mut self.names).set(name, output.as_str());
        }
        Self { reply: Some(Arc::new(Reply::new(0, Default::default(), output.into()))), ..self }
    }

    fn cookies(&self) -> Value {
        let kept = self.jar.iter().flat_map(Jar::all).map(|(name, value)| (Value::from(name), Value::from(value)));
        let set = self.reply.iter().flat_map(|reply| set_by(reply)).map(|it| (it.name().into(), it.value().into()));
        Value::from_pairs(kept.chain(set))
    }

    pub fn value(&self) -> Value {
        Value::from_object(self.clone())
    }
}

fn reply_part(reply: &Reply, part: &str) -> Option<Value> {
    match part {
        "status" => Some(reply.status.into()),
        "body" => Some(reply.body().clone()),
        "headers" => Some(Value::from_pairs(reply.headers.keys().map(|name| {
            let mut values = reply.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            (name.as_str(), values.join(", "))
        }))),
        _ => None,
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str()? {
            part @ ("status" | "body" | "headers") => reply_part(self.reply.as_ref()?, part),
            "first" => {
                let first = self.first.as_ref()?;
                Some(Value::from_pairs(["status", "body", "headers"].map(|part| (part, reply_part(first, part)))))
            }
            "old" => Some(Value::from_dyn_object(self.old.as_ref().unwrap_or(&self.names).clone())),
            "sent" => self.sent.as_deref().map(parse_body),
            PINS => Some(Value::from_pairs(self.pins.as_ref()?.0.target.pins.iter().filter_map(|(key, template)| {
                Some((
                    key.as_str(),
                    from_json(&template.render(&Self { pins: None, ..Self::clone(self) }.value()).ok()?),
                ))
            }))),
            Tape::NAME => self.tape.clone().map(Value::from_dyn_object),
            name => match self.args.as_ref().and_then(|args| args.get(name)) {
                Some(serde_json::Value::String(text)) => Some(text.into()),
                Some(arg) => Some(from_json(&tla::untagged(arg))),
                None => match self.private.as_ref().and_then(|names| names.get(key)).or_else(|| self.names.get(key)) {
                    None if name == COOKIES => Some(self.cookies()),
                    None if name == REQUEST => self.request.clone(),
                    saved => saved,
                },
            },
        }
    }
}
