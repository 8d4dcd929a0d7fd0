mod responses;
pub mod signatures;

pub use responses::Scrutiny;
pub use responses::expected_refusal::Call;
pub use signatures::Resolved;
