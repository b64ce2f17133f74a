//! Constructors of the errors that all readers share.

use std::{
    cell::Cell,
    fmt::Display,
    io,
    panic::{self, AssertUnwindSafe},
    path::Path,
    sync::Once,
};

use clinfit_core::{Error, ErrorKind, Message};

pub(crate) fn create_file_error(problem: impl Into<Message>, remedy: impl Into<Message>) -> Error {
    Error::new(ErrorKind::File, problem).remedy(remedy)
}

pub(crate) fn create_corruption_error(cause: impl Display) -> Error {
    create_file_error(
        format!("the file is corrupt or truncated ({cause})"),
        "Export or copy it again",
    )
}

pub(crate) fn create_empty_error() -> Error {
    create_file_error("the file is empty", "It needs a row of column names, then the data")
}

pub(crate) fn create_read_error(path: &Path, cause: io::Error) -> Error {
    create_file_error(format!("cannot read `{}`: {cause}", path.display()), "Check the path")
}

/// The result of a step of decoding, whose error is the cause of a corruption error.
pub(crate) type ParseResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Runs `decode`, and turns a panic into an error without printing it. Third-party decoders panic
/// on some corrupt input. Any other panic still reaches the previous hook.
pub(crate) fn catch_decoder_panic<T>(decode: impl FnOnce() -> ParseResult<T>) -> ParseResult<T> {
    thread_local!(static IS_DECODING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_DECODING.get() {
                previous_hook(info);
            }
        }));
    });
    let was_decoding = IS_DECODING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_DECODING.set(was_decoding);
    result.unwrap_or_else(|_| Err("its encoded values are invalid".into()))
}
