//! The index of a pandas frame that is a range of integers, such as the identifiers 1 to n. pandas
//! stores it in the file's metadata instead of in a column.

use parquet::file::metadata::FileMetaData;
use serde_json::Value;

#[derive(Clone, Copy)]
pub(super) struct RangeIndex {
    start: i64,
    step: i64,
}

impl RangeIndex {
    /// The named range index of `file`. A range of another length than the file is ignored: each
    /// part of a partitioned frame has the metadata of the whole.
    pub(super) fn parse(file: &FileMetaData) -> Option<(String, Self)> {
        let entry = file.key_value_metadata()?.iter().find(|entry| entry.key == "pandas")?;
        let metadata: Value = serde_json::from_str(entry.value.as_deref()?).ok()?;
        let index = &metadata["index_columns"][0];
        let name = index["name"].as_str().filter(|_| index["kind"] == "range")?;
        let start = index["start"].as_i64()?;
        let step = index["step"].as_i64()?;
        let last = start.checked_add(step.checked_mul(file.num_rows() - 1)?)?;
        let remainder = index["stop"].as_i64()?.checked_sub(last)?;
        let matches_row_count = remainder.signum() == step.signum()
            && (1..=step.unsigned_abs()).contains(&remainder.unsigned_abs());
        let is_exact = start.unsigned_abs().max(last.unsigned_abs()) < 1 << f64::MANTISSA_DIGITS;
        (matches_row_count && is_exact).then(|| (name.to_owned(), Self { start, step }))
    }

    pub(super) fn list_values(self, row_count: usize) -> Vec<f64> {
        (0..row_count as i64).map(|row| (self.start + row * self.step) as f64).collect()
    }
}
