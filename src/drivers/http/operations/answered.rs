//! All that one success has told: its request, its reply, its finished task, and its entity in a list.

use std::sync::Arc;

use crate::api::{Answered, scalars};
use crate::drivers::http::reply::Reply;
use crate::trace::{Input, Json};

#[derive(Clone, Debug)]
pub struct Told {
    pub input: Arc<Input>,
    pub reply: Arc<Reply>,
    pub task: Option<Arc<Reply>>,
    pub listed: Json,
}

impl Answered for Told {
    fn at(&self, pointer: &str) -> Option<Json> {
        let start = pointer.get(1..)?.find('/').map_or(pointer.len(), |at| at + 1);
        let value = match pointer.split_at(start) {
            ("/body", "") if self.reply.json().is_null() => std::str::from_utf8(&self.reply.bytes).ok()?.trim().into(),
            ("/body", within) => self.reply.json().pointer(within)?.clone(),
            ("/header", within) => self.reply.header(within.get(1..)?)?.into(),
            ("/request", within) => self.input.to_json().pointer(within)?.clone(),
            ("/task", within) => self.task.as_ref()?.json().pointer(within)?.clone(),
            ("/listed", within) => self.listed.pointer(within)?.clone(),
            _ => return None,
        };
        (!value.is_null() && value != "").then_some(value)
    }

    fn values(&self) -> Vec<(String, Json)> {
        let (request, task) = (self.input.to_json(), self.task.as_ref().map_or(&Json::Null, |it| it.json()));
        let parts = [("/body", self.reply.json()), ("/task", task), ("/request/body", &request["body"])];
        let within = parts.into_iter().flat_map(|(part, json)| {
            scalars(json, 1).into_iter().map(move |(at, it)| (format!("{part}{at}"), it.clone()))
        });
        // Any other header is one that HTTP gives a meaning.
        let own =
            self.reply.headers.keys().filter(|name| name.as_str().starts_with("x-") || name.as_str().ends_with("id"));
        let pointers =
            own.map(|name| format!("/header/{name}")).chain(self.reply.json().is_null().then(|| "/body".to_owned()));
        within.chain(pointers.filter_map(|pointer| Some((pointer.clone(), self.at(&pointer)?)))).collect()
    }

    fn body(&self) -> &Json {
        self.reply.json()
    }
}
