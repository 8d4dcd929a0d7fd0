//! A request and its response as plain text, with secrets masked.

use serde::{Deserialize, Serialize};

/// An exchange as it is shown and stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Transcript {
    /// Whose credentials it carried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
    pub status: Option<u16>,
    /// The response's `Location`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The response's body, or what happened in its place.
    pub response: String,
    pub duration_ms: f64,
}

impl Transcript {
    pub fn curl(&self) -> String {
        // A NUL byte is all that a shell cannot quote.
        let quote = |text: &str| shlex::try_quote(&text.replace('\0', "")).unwrap_or_default().into_owned();
        // With `-X HEAD`, curl would wait for a body.
        let method = if self.method == "HEAD" { "--head".to_owned() } else { format!("-X {}", quote(&self.method)) };
        let mut line = format!("curl -g {method} {}", quote(&self.url));
        for (name, value) in &self.headers {
            line += &format!(" -H {}", quote(&format!("{name}: {value}")));
        }
        if !self.body.is_empty() {
            line += &format!(" --data-raw {}", quote(&self.body));
        }
        line
    }
}
