//! The part of a response that a failure rests on, in a form that a script can check again.

use std::time::Instant;

use super::request_data::Fields;
use super::type_aliases::Json;

#[derive(Clone, Debug)]
pub struct Evidence {
    /// Identifies the requests. A list has one for each page.
    pub sent_at: Vec<Instant>,
    pub shows: Shows,
}

#[derive(Clone, Debug)]
pub enum Shows {
    Status,
    /// One field of this object, which is somewhere in the body.
    Field {
        object: Fields,
        name: String,
    },
    /// A value in the request.
    Sent {
        name: String,
        value: Json,
    },
    /// The items of a list. `key` is the field that identifies one, and `about` the item that matters.
    Items {
        key: Option<String>,
        about: Option<String>,
    },
    /// The total that a list reports, in a field or a header.
    Total {
        name: String,
        value: u64,
    },
    /// The value at `pointer` violates this keyword of its schema. `missing` is the property that `required` asks for.
    Invalid {
        pointer: String,
        keyword: String,
        missing: Option<String>,
    },
}
