//! The data of a whole request.

mod invalid;
mod numbers;
pub mod odd_values;
pub mod strings;
pub mod values;

pub use invalid::violate;

use rand::RngExt;

use crate::api::names;
use crate::api::spelling::spaced;
use crate::openapi::document::Document;
use crate::openapi::operation::{Media, Operation, Place, Style};
use crate::openapi::schema::flatten::{first_branch, flatten, types};
use crate::trace::{Fields, Input, Rng};
use values::DataStyle;

impl Document {
    pub fn generate(&self, operation: &Operation, style: DataStyle, rng: &mut Rng) -> Input {
        if style == DataStyle::Invalid {
            let base = [DataStyle::Minimal, DataStyle::Typical, DataStyle::Full][rng.random_range(0..3)];
            let mut input = self.generate(operation, base, rng);
            invalid::violate(operation, &mut input, rng);
            return input;
        }
        let mut input = Input::default();
        let optional = operation.params.iter().filter(|param| !param.is_required).count();
        let share = match style {
            DataStyle::Typical => (0.5 / optional.max(1) as f64).min(0.2),
            DataStyle::Boundary => (1.5 / optional.max(1) as f64).min(0.5),
            _ => 0.0,
        };
        for param in &operation.params {
            if param.is_required || (style == DataStyle::Boundary || !is_echo(&param.name)) && rng.random_bool(share) {
                let value = values::valid(&param.schema, &param.name, style, param.style != Style::Json, rng);
                input.fields(param.place).insert(param.name.clone(), value);
            }
        }
        if let Some(body) = &operation.body {
            let flat = flatten(body.schema.root(), body.schema.json(), &mut first_branch);
            if body.is_required || style != DataStyle::Minimal || matches!(types(&flat).first(), None | Some(&"object"))
            {
                input.body = values::valid(&body.schema, "", style, Media::of(&body.media) != Media::Json, rng);
                input.media = Some(body.media.clone());
            }
        }
        input
    }
}

/// A precondition or a cursor repeats what the service said, so a made-up one only gets the request refused.
fn is_echo(name: &str) -> bool {
    let words = spaced(name);
    words.starts_with("if ") || words.split(' ').any(|word| names::ECHOES.has(word))
}

impl Input {
    pub fn fields(&mut self, place: Place) -> &mut Fields {
        match place {
            Place::Path => &mut self.path,
            Place::Query => &mut self.query,
            Place::Header => &mut self.headers,
            Place::Cookie => &mut self.cookies,
        }
    }
}
