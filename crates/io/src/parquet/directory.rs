//! Lists the part files of a directory, as Spark, Dask, DuckDB and pyarrow write it.

use std::path::{Path, PathBuf};

use clinfit_core::Result;

use super::is_parquet_file;
use crate::error::{create_file_error, create_read_error};

/// Deeper directories are rejected, which also ends a cycle of symbolic links.
const MAX_DEPTH: usize = 16;
/// The name that Hive gives to the partition of nulls.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The files under `directory` in natural order, without those whose names start with `.` or `_`.
///
/// # Errors
/// If there is none, or one is not Parquet.
pub(crate) fn list_part_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    collect_files(directory, 0, &mut paths)?;
    if paths.is_empty() {
        let problem = format!("the directory `{}` has no Parquet files", directory.display());
        return Err(create_file_error(problem, "Give the path of a data file"));
    }
    Ok(paths)
}

fn collect_files(directory: &Path, depth: usize, paths: &mut Vec<PathBuf>) -> Result<()> {
    let entries = directory.read_dir().and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let mut entries = entries.map_err(|cause| create_read_error(directory, cause))?;
    entries.sort_by_cached_key(|entry| {
        (compute_natural_key(&entry.file_name().to_string_lossy()), entry.file_name())
    });
    for entry in entries {
        let path = entry.path();
        let name = entry.file_name().to_string_lossy().into_owned();
        // Such a table keeps the files of its earlier versions, whose rows would be read too.
        if matches!(&*name, "_delta_log" | ".hoodie") {
            let problem = format!("`{}` is a Delta Lake or Hudi table", directory.display());
            return Err(create_file_error(problem, "Export its current version as Parquet"));
        }
        if name.starts_with('.') || (name.starts_with('_') && !name.contains('=')) {
            continue;
        }
        if path.is_dir() && depth < MAX_DEPTH {
            collect_files(&path, depth + 1, paths)?;
        } else if is_parquet_file(&path) {
            paths.push(path);
        } else {
            return Err(create_file_error(
                format!("a directory must hold only Parquet files, but has `{}`", path.display()),
                "Give the path of one data file, or move the other files",
            ));
        }
    }
    Ok(())
}

/// A key by which `part.2` sorts before `part.10`.
fn compute_natural_key(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}

/// The column and the value of each directory such as `site=Oslo` between `root` and `path`.
pub(super) fn parse_partition_keys(root: &Path, path: &Path) -> Vec<(String, String)> {
    let directories = path.strip_prefix(root).ok().and_then(Path::parent).into_iter().flatten();
    let parse_key = |directory: &std::ffi::OsStr| {
        let (name, value) = directory.to_str()?.split_once('=')?;
        let value = if value == NULL_PARTITION { "" } else { value };
        Some((decode_percent_escapes(name), decode_percent_escapes(value)))
    };
    directories.filter_map(parse_key).collect()
}

fn decode_percent_escapes(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece.bytes().skip(2))),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
