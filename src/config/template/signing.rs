//! The helpers with which a template signs a request.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use minijinja::{Error, ErrorKind, Value};
use sha2::{Digest, Sha256};

use super::convert::plain_text;
use super::helpers::invalid;
use crate::secrets;

pub fn sha256(data: Value, encoding: Option<&str>) -> Result<Value, Error> {
    encoded(&Sha256::digest(bytes_of(&data)?), encoding)
}

pub fn hmac_sha256(key: Value, data: Value, encoding: Option<&str>) -> Result<Value, Error> {
    key.as_str().into_iter().for_each(secrets::keep);
    let mac = Hmac::<Sha256>::new_from_slice(&bytes_of(&key)?).map_err(|cause| invalid(cause.to_string()))?;
    encoded(&mac.chain_update(bytes_of(&data)?).finalize().into_bytes(), encoding)
}

/// For a key that is given as text, and used as bytes.
pub fn to_bytes(text: &str, encoding: &str) -> Result<Value, Error> {
    let bytes = match encoding {
        "hex" => hex::decode(text).ok(),
        "base64" => BASE64_STANDARD.decode(text).ok(),
        "base64url" => BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok(),
        other => return Err(unknown(other)),
    };
    bytes.map(Value::from_bytes).ok_or_else(|| invalid(format!("the value is not {encoding}")))
}

/// A missing key must not sign as an empty one.
fn bytes_of(value: &Value) -> Result<Vec<u8>, Error> {
    match value.as_bytes() {
        _ if value.is_undefined() => Err(ErrorKind::UndefinedError.into()),
        Some(bytes) => Ok(bytes.to_vec()),
        None => Ok(plain_text(value).into_bytes()),
    }
}

fn encoded(digest: &[u8], encoding: Option<&str>) -> Result<Value, Error> {
    Ok(match encoding.unwrap_or("hex") {
        "hex" => hex::encode(digest).into(),
        "base64" => BASE64_STANDARD.encode(digest).into(),
        "base64url" => BASE64_URL_SAFE_NO_PAD.encode(digest).into(),
        "bytes" => Value::from_bytes(digest.to_vec()),
        other => return Err(unknown(other)),
    })
}

fn unknown(encoding: &str) -> Error {
    Error::new(ErrorKind::UnknownFunction, format!("`{encoding}` is not an encoding: try hex, base64 or base64url"))
}

#[cfg(test)]
mod tests {
    use minijinja::context;

    use crate::config::template::{Escape, Template};

    fn rendered(source: &str) -> Option<String> {
        Template::compile(source, 0..0, Escape::None).unwrap().text(&context! { env => context! {} }).ok()
    }

    /// The HMAC figures are test cases 1 and 2 of RFC 4231.
    #[test]
    fn digests_match_the_published_ones() {
        for (source, digest) in [
            ("sha256('abc')", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
            ("'' | sha256('base64')", "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="),
            (
                "hmac_sha256('Jefe', 'what do ya want for nothing?')",
                "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
            ),
            (
                "hmac_sha256(to_bytes('0b' * 20, 'hex'), 'Hi There')",
                "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7",
            ),
            ("sha256(sha256('abc', 'bytes'))", "4f8b42c22dd3729b519ba6f68d2da7cc5b2d606d05daed5ad5128cc03e6c6358"),
        ] {
            assert_eq!(rendered(&format!("{{{{ {source} }}}}")).as_deref(), Some(digest), "{source}");
        }
    }

    #[test]
    fn a_key_that_is_not_set_signs_nothing() {
        assert_eq!(rendered("{{ hmac_sha256(env.KEY, 'x') }}"), None);
        assert_eq!(rendered("v1={{ hmac_sha256('k', env.KEY ~ 'x') }}"), None);
    }
}
