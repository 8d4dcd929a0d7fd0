use std::process::ExitCode;

/// A request makes hundreds of small allocations, and the system's allocator took a tenth of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ExitCode::from(tlafuzz::cli_main() as u8)
}
