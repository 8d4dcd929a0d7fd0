//! Small valid files of a given media type.

use std::io::{Cursor, Write};

use image::{ImageFormat, Rgb, RgbImage};
use pdf_writer::{Pdf, Rect, Ref, TextStr};
use quick_xml::escape::escape;

use super::operation::{Media, essence};
use crate::trace::hash_of;

type Maker = fn(&str) -> Option<Vec<u8>>;

/// Each with its extension. A range such as `image/*` gets the first that fits.
const KINDS: [(&str, &str, Maker); 16] = [
    ("text/plain", "txt", |text| Some(text.into())),
    ("text/csv", "csv", |text| Some(format!("name\r\n\"{}\"\r\n", text.replace('"', "\"\"")).into())),
    ("text/html", "html", |text| Some(format!("<!DOCTYPE html><title>{}</title>", escape(text)).into())),
    ("text/markdown", "md", |text| Some(text.into())),
    ("image/png", "png", |text| picture(text, ImageFormat::Png)),
    ("image/jpeg", "jpg", |text| picture(text, ImageFormat::Jpeg)),
    ("image/gif", "gif", |text| picture(text, ImageFormat::Gif)),
    ("image/webp", "webp", |text| picture(text, ImageFormat::WebP)),
    ("image/svg+xml", "svg", svg),
    ("audio/wav", "wav", sound),
    ("application/json", "json", json),
    ("application/yaml", "yaml", json),
    ("application/xml", "xml", |text| Some(format!("<?xml version=\"1.0\"?><note>{}</note>", escape(text)).into())),
    ("application/pdf", "pdf", pdf),
    ("application/zip", "zip", zip),
    ("application/gzip", "gz", gzip),
];

pub const ANY_FILE: &str = "application/octet-stream";

pub struct Upload {
    pub name: String,
    pub content: Vec<u8>,
}

fn kind_of(media: &str) -> Option<&'static (&'static str, &'static str, Maker)> {
    let media = essence(media).replace("/x-", "/").replace("/jpg", "/jpeg").replace("-compressed", "");
    let is_alike = |own: &str| match Media::of(&media) {
        Media::Json => own == "application/json",
        Media::Xml => own == "application/xml",
        _ => own.split('/').nth(1) == media.split('/').nth(1),
    };
    KINDS.iter().find(|(own, ..)| *own == media).or_else(|| KINDS.iter().find(|(own, ..)| is_alike(own)))
}

/// One type that can be sent, from a list of types and ranges. One whose files can be made is preferred.
pub fn upload_type(declared: &str) -> String {
    let concrete = |media: &str| match media.strip_suffix('*') {
        Some("*/" | "application/") => None,
        Some(range) => KINDS.iter().map(|(own, ..)| *own).find(|own| own.starts_with(range)).map(str::to_owned),
        None => media.parse::<mime::Mime>().ok().map(|_| media.to_owned()),
    };
    let offers = declared.split(',').filter_map(|media| concrete(media.trim()));
    offers.min_by_key(|media| kind_of(media).is_none()).unwrap_or_else(|| ANY_FILE.to_owned())
}

/// Different texts give different files. A type that is not known gets the text itself.
pub fn upload(media: &str, text: &str) -> Upload {
    let made = kind_of(media).and_then(|(_, extension, make)| Some((*extension, make(text)?)));
    let (extension, content) = made.unwrap_or(("txt", text.into()));
    Upload { name: format!("upload.{extension}"), content }
}

fn picture(text: &str, format: ImageFormat) -> Option<Vec<u8>> {
    let pixel = |x, y| {
        let [red, green, blue, ..] = hash_of((text, x / 4, y / 4)).to_le_bytes();
        Rgb([red, green, blue])
    };
    let mut file = Cursor::new(Vec::new());
    RgbImage::from_fn(16, 16, pixel).write_to(&mut file, format).ok()?;
    Some(file.into_inner())
}

fn svg(text: &str) -> Option<Vec<u8>> {
    let title = escape(text);
    Some(
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="16" height="16"><title>{title}</title></svg>"#)
            .into(),
    )
}

fn sound(text: &str) -> Option<Vec<u8>> {
    let sample_format = hound::SampleFormat::Int;
    let (spec, mut file) = (
        hound::WavSpec { channels: 1, sample_rate: 8000, bits_per_sample: 16, sample_format },
        Cursor::new(Vec::new()),
    );
    let mut writer = hound::WavWriter::new(&mut file, spec).ok()?;
    (0..800).try_for_each(|at| writer.write_sample(hash_of((text, at)) as i16)).ok()?;
    writer.finalize().ok()?;
    Some(file.into_inner())
}

/// An example in the document may be JSON already.
fn json(text: &str) -> Option<Vec<u8>> {
    let is_json = text.starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    Some(if is_json { text.into() } else { serde_json::json!({"note": text}).to_string().into() })
}

fn pdf(text: &str) -> Option<Vec<u8>> {
    let ([catalog, tree, page, info], mut file) = ([1, 2, 3, 4].map(Ref::new), Pdf::new());
    file.catalog(catalog).pages(tree);
    file.pages(tree).kids([page]).count(1);
    file.page(page).parent(tree).media_box(Rect::new(0.0, 0.0, 72.0, 72.0)).resources();
    file.document_info(info).title(TextStr(text));
    Some(file.finish())
}

fn zip(text: &str) -> Option<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("note.txt", zip::write::SimpleFileOptions::DEFAULT).ok()?;
    archive.write_all(text.as_bytes()).ok()?;
    Some(archive.finish().ok()?.into_inner())
}

fn gzip(text: &str) -> Option<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).ok()?;
    encoder.finish().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declared_range_or_list_gives_one_type() {
        for (declared, sent) in [
            ("image/*", "image/png"),
            ("video/mp4, image/jpeg", "image/jpeg"),
            ("video/mp4", "video/mp4"),
            ("video/*", ANY_FILE),
            ("*/*", ANY_FILE),
            ("a\r\nb: c", ANY_FILE),
        ] {
            assert_eq!(upload_type(declared), sent);
        }
    }

    #[test]
    fn each_file_starts_as_its_type_does_and_depends_on_the_text() {
        for (media, name, start) in [
            ("image/png", "upload.png", &b"\x89PNG\r\n"[..]),
            ("image/jpg", "upload.jpg", b"\xff\xd8\xff"),
            ("image/gif", "upload.gif", b"GIF8"),
            ("image/webp", "upload.webp", b"RIFF"),
            ("image/svg+xml", "upload.svg", b"<svg"),
            ("audio/x-wav", "upload.wav", b"RIFF"),
            ("application/pdf", "upload.pdf", b"%PDF-"),
            ("application/x-zip-compressed", "upload.zip", b"PK\x03\x04"),
            ("application/gzip", "upload.gz", b"\x1f\x8b"),
            ("application/geo+json", "upload.json", b"{\"note\""),
            ("text/xml", "upload.xml", b"<?xml"),
            (ANY_FILE, "upload.txt", b"one"),
        ] {
            let file = upload(media, "one");
            assert_eq!((file.name.as_str(), file.content.starts_with(start)), (name, true), "{media}");
            assert_eq!(file.content, upload(media, "one").content);
            assert_ne!(file.content, upload(media, "two").content);
        }
    }
}
