//! An entity as one response shows it, and that response as evidence.

use base::text::clip;
use itertools::Itertools;

use crate::api::id_text;
use crate::drivers::http::{Exchange, Reply};
use crate::secrets::mask;
use crate::trace::{Evidence, Exhibit, Fields, Json, Shows};

/// How much is shown on each side of what is marked.
const CONTEXT: usize = 60;

#[derive(Clone, Debug)]
pub struct View {
    pub exchange: Exchange,
    /// Empty unless it was a success.
    pub fields: Fields,
}

impl View {
    pub fn reply(&self) -> Option<&Reply> {
        self.exchange.reply.as_deref().ok()
    }

    pub fn status(&self) -> u16 {
        self.exchange.status().unwrap_or_default()
    }

    pub fn is_shown(&self) -> bool {
        !self.fields.is_empty()
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.status(), 404 | 410)
    }

    pub fn is_denied(&self) -> bool {
        self.is_gone() || self.status() == 403
    }

    /// Null for a field that is left out.
    pub fn value(&self, field: &str) -> &Json {
        self.fields.get(field).unwrap_or(&Json::Null)
    }

    /// The field that holds a key, or the end of it.
    pub fn key_field(&self, key: &str) -> Option<&str> {
        self.fields
            .iter()
            .find(|(_, value)| *value != "" && key.ends_with(&id_text(value)))
            .map(|(name, _)| name.as_str())
    }

    /// With one field marked, or with no field the status.
    pub fn exhibit(&self, caption: impl Into<String>, field: &str) -> Exhibit {
        let pairs =
            Vec::from_iter(self.fields.iter().map(|(name, value)| mask(&format!("{}: {value}", Json::from(&**name)))));
        if field.is_empty() {
            let body = self.exchange.transcript().response;
            return exhibit(caption, &self.exchange, ["", &self.status().to_string(), &format!(" {}", body.trim())]);
        }
        let marked = match self.fields.keys().position(|name| name == field) {
            Some(place) => {
                let before = pairs[..place].iter().map(|pair| format!("{pair}, ")).join("");
                let after = pairs[place + 1..].iter().map(|pair| format!(", {pair}")).join("");
                [format!("{{{before}"), pairs[place].clone(), format!("{after}}}")]
            }
            None => [String::new(), format!("no `{field}`"), format!(" in {{{}}}", pairs.join(", "))],
        };
        exhibit(caption, &self.exchange, marked.each_ref().map(String::as_str))
            .showing(Shows::Field { object: self.fields.clone(), name: field.to_owned() })
    }
}

pub fn exhibit(caption: impl Into<String>, exchange: &Exchange, parts: [&str; 3]) -> Exhibit {
    let [before, marked, after] = parts.map(mask);
    let surplus = before.chars().count().saturating_sub(CONTEXT);
    Exhibit {
        caption: caption.into(),
        exchange: exchange.transcript(),
        before: (surplus > 0).then_some('…').into_iter().chain(before.chars().skip(surplus)).collect(),
        marked: clip(&marked, 2 * CONTEXT),
        after: clip(&after, CONTEXT),
        evidence: Some(Evidence { sent_at: vec![exchange.sent_at], shows: Shows::Status }.into()),
    }
}

/// A value, for a message.
pub fn quoted(field: &str, value: &Json) -> String {
    let pair = mask(&format!("{}:{value}", Json::from(field)));
    clip(pair.split_once("\":").map_or("", |(_, value)| value), CONTEXT)
}

/// A request with the value in one of its fields, and the status that it got.
pub fn sent_exhibit(caption: &str, exchange: &Exchange, field: &str, value: &Json) -> Exhibit {
    let status = format!(" gave {}", exchange.status().unwrap_or_default());
    exhibit(caption, exchange, [&format!("\"{field}\": "), &quoted(field, value), &status])
        .showing(Shows::Sent { name: field.to_owned(), value: value.clone() })
}
