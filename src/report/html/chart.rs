//! A count over the requests sent, as a line in a square of 100 by 100.

use serde::Serialize;

use crate::results::Point;

const MOST_POINTS: usize = 300;
const MOST_MARKS: usize = 100;

#[derive(Serialize)]
pub struct Chart {
    title: &'static str,
    last: u64,
    /// For a `polyline`.
    line: String,
    /// Where findings were added.
    marks: Vec<Spot>,
    /// Each with its place on the axis.
    requests: Vec<(f64, u64)>,
    levels: Vec<(f64, u64)>,
}

#[derive(Serialize)]
struct Spot {
    x: f64,
    y: f64,
    point: Point,
}

impl Chart {
    /// `None` if nothing was sent. By time, a pause would look as if there were nothing more to find.
    pub fn new(title: &'static str, timeline: &[Point], count: fn(&Point) -> u64) -> Option<Self> {
        let last = timeline.last()?;
        let end = timeline.iter().map(|point| point.requests).max()? as f64;
        if end <= 0.0 {
            return None;
        }
        let highest = timeline.iter().map(count).max()?.max(1) as f64;
        let level_step = round_step(highest / 4.0).max(1.0);
        let top = (highest / level_step).ceil() * level_step;
        let share = |part: f64, whole: f64| (part / whole * 10_000.0).round() / 100.0;
        let spot = |point: &Point| Spot {
            x: share(point.requests as f64, end),
            y: share(top - count(point) as f64, top),
            point: *point,
        };
        let kept = timeline.iter().step_by(timeline.len().div_ceil(MOST_POINTS)).chain([last]).map(spot);
        let findings_before = [0].into_iter().chain(timeline.iter().map(|point| point.findings));
        let with_news = timeline.iter().zip(findings_before).filter(|(point, before)| point.findings > *before);
        Some(Self {
            title,
            last: count(last),
            line: kept.fold("0,100".to_owned(), |line, Spot { x, y, .. }| format!("{line} {x},{y}")),
            marks: with_news.take(MOST_MARKS).map(|(point, _)| spot(point)).collect(),
            requests: multiples(round_step(end / 4.0).max(1.0), end).map(|it| (share(it, end), it as u64)).collect(),
            levels: multiples(level_step, top).map(|level| (share(top - level, top), level as u64)).collect(),
        })
    }
}

fn multiples(step: f64, end: f64) -> impl Iterator<Item = f64> {
    (0..=(end / step) as u8).map(move |index| f64::from(index) * step)
}

/// The next number that is 1, 2 or 5 times a power of ten.
fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= least).unwrap_or(10.0) * power
}
