//! Identifies input files, and lists how a report was produced.

use std::path::Path;

use clinfit_core::{Report, report::InputFile};
use sha2::{Digest, Sha256};

/// The SHA-256 checksum of the concatenated `chunks`, in hexadecimal.
pub(crate) fn compute_sha256<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Sha256::new();
    for chunk in chunks {
        hasher.update(chunk);
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The last component of `path`, since a directory can name a user or a project.
pub fn strip_directory(path: impl AsRef<Path>) -> String {
    path.as_ref()
        .file_name()
        .map_or_else(|| ".".to_owned(), |name| name.to_string_lossy().into_owned())
}

/// The name of the file at `path`, without its directory, and the checksum of its `contents`.
///
/// ```
/// let input = clinfit_report::identify_input("/home/ann/trial.csv", b"abc");
/// assert_eq!(input.name, "trial.csv");
/// assert!(input.sha256.starts_with("ba7816bf8f01cfea"));
/// ```
pub fn identify_input(path: impl AsRef<Path>, contents: &[u8]) -> InputFile {
    InputFile { name: strip_directory(path), sha256: compute_sha256([contents]) }
}

/// The name and value of each line of the provenance of `report`. Without any, only the version.
pub(crate) fn list_provenance(report: &Report) -> Vec<(&'static str, String)> {
    let mut lines = vec![("Program", format!("clinfit {}", env!("CARGO_PKG_VERSION")))];
    let Some(provenance) = &report.provenance else { return lines };
    lines.extend(provenance.command.clone().map(|command| ("Command", command)));
    for input in &provenance.inputs {
        lines.extend([("Input", input.name.clone()), ("SHA-256", input.sha256.clone())]);
    }
    let options = [
        ("Filter", &provenance.filter),
        ("Weights", &provenance.weights),
        ("Frequencies", &provenance.frequencies),
    ];
    lines
        .extend(options.map(|(name, value)| (name, value.as_deref().unwrap_or("none").to_owned())));
    lines
}
