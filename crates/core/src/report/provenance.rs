//! The record of how a report was produced.

/// An input of an analysis.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputFile {
    /// The file's name, without its directory.
    pub name: String,
    /// The SHA-256 checksum of its bytes, in hexadecimal.
    pub sha256: String,
}

/// What an auditor needs to repeat an analysis. HTML and Word reports state it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Provenance {
    /// The files that were read.
    pub inputs: Vec<InputFile>,
    /// The command or call, without directories.
    pub command: Option<String>,
    /// The column of case weights.
    pub weights: Option<String>,
    /// The column of frequencies.
    pub frequencies: Option<String>,
    /// The condition that the rows met.
    pub filter: Option<String>,
}
