//! The `clinfit` program.

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod allocator;

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[global_allocator]
static ALLOCATOR: allocator::ArenaAllocator = allocator::ArenaAllocator::new();

fn main() -> std::process::ExitCode {
    clinfit_cli::main(std::env::args_os())
}
