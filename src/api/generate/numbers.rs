//! Numbers within a schema's bounds.

use rand::RngExt;

use crate::api::names;
use crate::api::spelling::plain;
use crate::trace::{Json, Rng};

#[derive(Clone, Copy)]
enum Reach {
    Bound,
    Small,
    /// Where a list starts: a later page is mostly empty.
    First(i128),
}

pub fn number(flat: &Json, name: &str, is_integer: bool, at_bound: bool, rng: &mut Rng) -> Json {
    let reach = match plain(name) {
        _ if at_bound => Reach::Bound,
        name if names::PAGE_NUMBERS.has(&name) => Reach::First(1),
        name if names::OFFSETS.has(&name) => Reach::First(0),
        _ => Reach::Small,
    };
    // Many a `number` is a count or an id, which only a whole one suits.
    let bound = |keys: [&str; 2]| keys.into_iter().find_map(|key| flat[key].as_f64());
    let span = bound(["maximum", "exclusiveMaximum"]).zip(bound(["minimum", "exclusiveMinimum"]));
    let is_wide = span.is_none_or(|(high, low)| high - low > 2.0);
    let may_be_count = !at_bound && is_wide && flat.get("format").is_none() && flat.get("multipleOf").is_none();
    counted(flat, is_integer || may_be_count, reach, rng)
}

/// Numbers are counted in steps: of `multipleOf`, or of one, or of a hundredth or less.
fn counted(flat: &Json, is_integer: bool, reach: Reach, rng: &mut Rng) -> Json {
    let bound = |key: &str| flat[key].as_f64();
    let span = bound("maximum").or(bound("exclusiveMaximum")).zip(bound("minimum").or(bound("exclusiveMinimum")));
    let step = match (bound("multipleOf"), span) {
        (Some(step), _) if is_integer => {
            (1..=1000).map(|n| step * f64::from(n)).find(|n| n.fract() == 0.0).unwrap_or(1.0)
        }
        (Some(step), _) => step,
        (None, _) if is_integer => 1.0,
        (None, Some((high, low))) if high <= low => return low.into(),
        (None, Some((high, low))) => 10_f64.powf((high - low).log10().floor() - 1.0).min(0.01),
        (None, None) => 0.01,
    };
    let steps = |key: &str, round: fn(f64) -> f64| match flat[key].as_i64() {
        Some(exact) if step == 1.0 => Some(i128::from(exact)),
        _ => bound(key).map(|bound| round(rounded(bound / step)).clamp(-1e30, 1e30) as i128),
    };
    let low = steps("minimum", f64::ceil).max(steps("exclusiveMinimum", f64::floor).map(|low| low + 1));
    let highs = [steps("maximum", f64::floor), steps("exclusiveMaximum", f64::ceil).map(|high| high - 1)];
    let high = highs.into_iter().flatten().min();
    let (floor, ceiling): (i128, i128) = match flat["format"].as_str() {
        Some("int64") if step == 1.0 => (i64::MIN.into(), i64::MAX.into()),
        Some(format) if format.starts_with("uint") => (0, i32::MAX.into()),
        _ if step == 1.0 => (i32::MIN.into(), i32::MAX.into()),
        _ => (-1_000_000, 1_000_000),
    };
    // JavaScript rounds the bounds of an `int64` to just outside it.
    let within =
        |bound: i128| if flat["format"] == "int64" && step == 1.0 { bound.clamp(floor, ceiling) } else { bound };
    let low = low.map_or(floor.min(high.unwrap_or(0)), within);
    // Where the document sets no limit, these are the first that a column of 32 or 64 bits cannot hold.
    let widest: i128 = match flat["format"].as_str() {
        None => 1 << 63,
        Some("int64") => 1 << 31,
        Some(_) => 0,
    };
    let overflows = [1 << 31, 1 << 63]
        .into_iter()
        .filter(|it| is_integer && step == 1.0 && *it <= high.unwrap_or(widest).min(widest));
    let overflows = Vec::from_iter(overflows.filter(|it| *it >= low));
    let high = high.map_or(ceiling, within).max(low);
    // Where there is a choice, services mostly want what is positive.
    let start = match high {
        10.. => low.max(1),
        0.. => low.max(0),
        _ => low.max(high - 99),
    };
    let count = match reach {
        Reach::Bound => {
            let bounds = [vec![low, high, 0.clamp(low, high)], overflows].concat();
            bounds[rng.random_range(0..bounds.len())]
        }
        Reach::First(first) => first.clamp(low, high),
        Reach::Small => rng.random_range(start..=high.min(start + 99)),
    };
    let whole = count.checked_mul(step as i128).filter(|_| step.fract() == 0.0);
    let exact = whole.and_then(|whole| serde_json::Number::from_i128(whole.min(u64::MAX.into())));
    exact.map_or_else(|| rounded(count as f64 * step).into(), Json::Number)
}

/// Without the noise of binary fractions: 0.3, not 0.30000000000000004.
fn rounded(number: f64) -> f64 {
    format!("{number:.14e}").parse().unwrap_or(number)
}
