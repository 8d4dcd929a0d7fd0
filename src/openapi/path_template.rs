//! Path templates, and the concrete paths that fit them.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

#[derive(Clone, Debug)]
pub struct Route(Vec<Vec<Piece>>);

#[derive(Clone, Debug)]
pub enum Piece {
    Literal(String),
    Param(String),
}

/// A template's literal text and `{parameters}`, in order.
pub fn pieces(mut template: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    while let Some((before, (name, after))) =
        template.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        pieces.extend([Piece::Literal(before.to_owned()), Piece::Param(name.to_owned())]);
        template = after;
    }
    pieces.push(Piece::Literal(template.to_owned()));
    pieces.retain(|piece| !matches!(piece, Piece::Literal(text) if text.is_empty()));
    pieces
}

/// A path's decoded segments, without its query or a slash at its end.
pub fn segments(path: &str) -> Vec<Cow<'_, str>> {
    let path = path.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
    path.split('/').map(|segment| percent_decode_str(segment).decode_utf8_lossy()).collect()
}

impl Route {
    pub fn new(template: &str) -> Self {
        Self(segments(template).iter().map(|segment| pieces(segment)).collect())
    }

    pub fn matches(&self, segments: &[Cow<'_, str>]) -> bool {
        self.0.len() == segments.len() && self.0.iter().zip(segments).all(|(pieces, text)| fits(pieces, text))
    }

    /// What a path that ends with this route has for each parameter. `None` if one shares its segment.
    pub fn values(&self, path: &str) -> Option<Vec<(String, String)>> {
        let value = |(pieces, text): (&Vec<Piece>, Cow<str>)| match pieces.as_slice() {
            [] | [Piece::Literal(_)] => Some(None),
            [Piece::Param(name)] => Some(Some((name.clone(), text.into_owned()))),
            [Piece::Param(name), Piece::Literal(end)] => Some(Some((name.clone(), text.strip_suffix(end)?.to_owned()))),
            _ => None,
        };
        let values: Vec<_> =
            self.0.iter().rev().zip(segments(path).into_iter().rev()).map(value).collect::<Option<_>>()?;
        Some(values.into_iter().rev().flatten().collect())
    }

    /// Of two routes that fit a path, the one with the lesser value is meant.
    pub fn vagueness(&self) -> Vec<u8> {
        let of_segment = |pieces: &Vec<Piece>| match pieces.as_slice() {
            [] | [Piece::Literal(_)] => 0,
            [Piece::Param(_)] => 2,
            _ => 1,
        };
        self.0.iter().map(of_segment).collect()
    }
}

fn fits(pieces: &[Piece], mut text: &str) -> bool {
    let mut is_open = false;
    for (index, piece) in pieces.iter().enumerate() {
        let rest = match piece {
            Piece::Param(_) => text.chars().next().map(|first| &text[first.len_utf8()..]),
            Piece::Literal(literal) if !is_open => text.strip_prefix(literal),
            Piece::Literal(literal) if index + 1 == pieces.len() => return text.ends_with(literal),
            Piece::Literal(literal) => text.split_once(literal).map(|(_, rest)| rest),
        };
        let Some(rest) = rest else { return false };
        (text, is_open) = (rest, matches!(piece, Piece::Param(_)));
    }
    is_open || text.is_empty()
}
