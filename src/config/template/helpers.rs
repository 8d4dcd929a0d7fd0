//! The functions that templates can call, each of which is a filter too.

use std::sync::Mutex;

use base::threads::lock;
use base64::prelude::{BASE64_STANDARD, Engine};
use fake::Fake;
use fake::faker::{address, company, internet, lorem, name, phone_number};
use minijinja::value::{Object, Rest};
use minijinja::{Environment, Error, ErrorKind, Expression, State, Value};
use rand::{RngExt, SeedableRng};

use super::convert::{from_json, plain_text, to_json};
use super::signing::{hmac_sha256, sha256, to_bytes};
use crate::trace::{Json, Rng, hash_of};

pub fn install(environment: &mut Environment<'static>) {
    macro_rules! add {
        ($($helper:ident),*) => {$(
            environment.add_function(stringify!($helper), $helper);
            environment.add_filter(stringify!($helper), $helper);
        )*};
    }
    add!(fake, fresh, pinned, key_of, keys_of, b64encode, b64decode, each, extract, sha256, hmac_sha256, to_bytes);
}

pub fn invalid(detail: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail)
}

/// The generated values of one step: replayed where the step has them, drawn and recorded where not.
#[derive(Debug)]
pub struct Tape {
    seed: u64,
    values_and_position: Mutex<(Vec<Json>, usize)>,
}

impl Object for Tape {}

impl Tape {
    /// The name under which a scope holds its tape. No template can spell it.
    pub const NAME: &str = "<tape>";

    pub fn new(recorded: Vec<Json>, seed: u64) -> Self {
        Self { seed, values_and_position: Mutex::new((recorded, 0)) }
    }

    pub fn recorded(&self) -> Vec<Json> {
        lock(&self.values_and_position).0.clone()
    }

    fn next(&self, kind: &str) -> Option<Value> {
        let (values, position) = &mut *lock(&self.values_and_position);
        if *position == values.len() {
            values.push(fake_value(kind, &mut Rng::seed_from_u64(self.seed.wrapping_add(*position as u64)))?);
        }
        *position += 1;
        Some(from_json(&values[*position - 1]))
    }
}

const FAKE_KINDS: &str = "word, words, sentence, paragraph, name, first_name, last_name, username, email, password, \
    phone, company, city, country, street, zip, url, ipv4, ipv6, uuid, slug, date, datetime, int, float, bool";

/// Addresses are in the ranges kept for documentation, so a service that uses one reaches nobody.
pub fn fake_value(kind: &str, rng: &mut Rng) -> Option<Json> {
    let word = |rng: &mut Rng| lorem::en::Word().fake_with_rng::<String, _>(rng);
    let slug = |rng: &mut Rng| format!("{}{}", word(rng), rng.random_range(100_000..1_000_000));
    let moment = |rng: &mut Rng| {
        let since_epoch = std::time::Duration::from_secs(rng.random_range(1_000_000_000..2_000_000_000));
        humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + since_epoch).to_string()
    };
    Some(Json::String(match kind {
        "word" => word(rng),
        "words" => lorem::en::Words(2..5).fake_with_rng::<Vec<String>, _>(rng).join(" "),
        "sentence" => lorem::en::Sentence(3..9).fake_with_rng(rng),
        "paragraph" | "text" => lorem::en::Paragraph(2..4).fake_with_rng(rng),
        "name" => name::en::Name().fake_with_rng(rng),
        "first_name" => name::en::FirstName().fake_with_rng(rng),
        "last_name" => name::en::LastName().fake_with_rng(rng),
        "username" | "slug" => slug(rng),
        "email" => format!("{}@example.com", slug(rng)),
        "password" => format!("{}aZ3!", internet::en::Password(12..13).fake_with_rng::<String, _>(rng)),
        "phone" => phone_number::en::PhoneNumber().fake_with_rng(rng),
        "company" => company::en::CompanyName().fake_with_rng(rng),
        "city" => address::en::CityName().fake_with_rng(rng),
        "country" => address::en::CountryName().fake_with_rng(rng),
        "street" => address::en::StreetName().fake_with_rng(rng),
        "zip" => address::en::ZipCode().fake_with_rng(rng),
        "url" => format!("https://{}.invalid/{}", word(rng), word(rng)),
        "ipv4" => format!("192.0.2.{}", rng.random_range(1..255)),
        "ipv6" => format!("2001:db8::{:x}", rng.random_range(1..=u16::MAX)),
        "uuid" => uuid::Builder::from_random_bytes(rng.random()).into_uuid().to_string(),
        "date" => moment(rng)[..10].to_owned(),
        "datetime" => moment(rng),
        "int" | "integer" => return Some(rng.random_range(1..=10_000).into()),
        "float" | "number" => return Some((f64::from(rng.random_range(1..=1_000_000)) / 100.0).into()),
        "bool" | "boolean" => return Some(rng.random::<bool>().into()),
        _ => return None,
    }))
}

fn fake(state: &State, kind: &str) -> Result<Value, Error> {
    let tape = state.lookup(Tape::NAME).and_then(|tape| tape.downcast_object::<Tape>());
    tape.and_then(|tape| tape.next(kind)).ok_or_else(|| {
        Error::new(ErrorKind::UnknownFunction, format!("`{kind}` is not a kind of fake data: try {FAKE_KINDS}"))
    })
}

/// A value like this one that names nothing yet. It is the same within a trace, for the same arguments.
fn fresh(state: &State, value: Value, apart: Rest<Value>) -> Result<Value, Error> {
    let salt = hash_of((state.lookup("ns"), &*apart));
    let new = crate::trace::fresh_values::fresh(&to_json(&value), salt);
    new.as_ref().map(from_json).ok_or_else(|| invalid("`fresh` takes a string or a number".to_owned()))
}

/// The name under which a scope holds the values of `target.pin`. No template can spell it.
pub const PINS: &str = "<pins>";

fn pinned(state: &State, key: &str) -> Result<Value, Error> {
    let value = state.lookup(PINS).and_then(|pins| pins.get_item(&key.into()).ok()).filter(|it| !it.is_undefined());
    value.ok_or_else(|| Error::new(ErrorKind::UnknownFunction, format!("`target.pin` gives no `{key}`")))
}

/// The key last saved with this value: a service may give a deleted entity's id to a new one.
fn key_of(table: Value, value: Value) -> Result<Value, Error> {
    if value.is_undefined() || value.is_none() {
        return Ok(Value::UNDEFINED);
    }
    let same = |saved: &Value| {
        *saved == value || (saved.is_number() != value.is_number() && saved.to_string() == value.to_string())
    };
    let entries = table.as_object().and_then(|table| table.try_iter_pairs());
    let key = entries.and_then(|entries| entries.filter(|(_, saved)| same(saved)).last());
    key.map(|(key, _)| key).ok_or_else(|| invalid(format!("nothing was saved as {}", to_json(&value))))
}

fn keys_of(table: Value, values: Value) -> Result<Value, Error> {
    if values.is_undefined() {
        return Ok(values);
    }
    Ok(Value::from(values.try_iter()?.map(|value| key_of(table.clone(), value)).collect::<Result<Vec<_>, _>>()?))
}

fn b64encode(value: Value) -> Value {
    if value.is_undefined() { value } else { BASE64_STANDARD.encode(plain_text(&value)).into() }
}

fn b64decode(value: Value) -> Result<Value, Error> {
    if value.is_undefined() {
        return Ok(value);
    }
    let bytes = BASE64_STANDARD.decode(plain_text(&value)).map_err(|_| invalid(format!("{value:?} is not base64")))?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// The first group of a pattern's first match, or else the whole match. With no match it is undefined.
fn extract(text: Value, pattern: &str) -> Result<Value, Error> {
    let unreadable = |cause| Error::new(ErrorKind::UnknownFunction, format!("`{pattern}` is not a pattern: {cause}"));
    let (pattern, text) = (regex::Regex::new(pattern).map_err(unreadable)?, plain_text(&text));
    Ok(pattern
        .captures(&text)
        .and_then(|found| found.get(1).or(found.get(0)))
        .map_or(Value::UNDEFINED, |it| it.as_str().into()))
}

/// What an expression that is evaluated within a template needs of that template's scope.
pub fn variables(state: &State, expression: &Expression) -> Vec<(String, Value)> {
    let names = expression.undeclared_variables(false).into_iter().chain([Tape::NAME, PINS, "ns"].map(str::to_owned));
    names.filter_map(|name| state.lookup(&name).map(|value| (name, value))).collect()
}

/// Maps an expression over a list, whose members it sees as `item`.
fn each(state: &State, list: Value, source: &str) -> Result<Value, Error> {
    let expression = state.env().compile_expression_owned(source.to_owned());
    let expression =
        expression.map_err(|cause| Error::new(ErrorKind::UnknownFunction, format!("`{source}`: {cause}")))?;
    let outer = variables(state, &expression);
    let results = list
        .try_iter()?
        .map(|item| expression.eval(Value::from_pairs(outer.iter().cloned().chain([("item".to_owned(), item)]))));
    Ok(Value::from(results.collect::<Result<Vec<_>, _>>()?))
}
