//! A column of numbers that frames, designs and fits share without copying.

use std::{
    fmt,
    ops::Deref,
    panic::RefUnwindSafe,
    sync::{Arc, OnceLock},
};

use super::{
    factor::FactorCodes,
    memory::{CACHE_LINE_LENGTH, prefetch, with_capacity, zeros},
    parallel::map_tasks,
};
use crate::{
    error::{Result, check_indices},
    vector::{ColumnStatistics, compute_min_max, to_indicator},
};

/// The number of rows by which a gather prefetches ahead of its reads.
const PREFETCH_DISTANCE: usize = 64;
/// A longer column does not stay in a typical L3 cache during a gather.
const MAX_CACHED_LENGTH: usize = 1 << 20;

/// An immutable, reference-counted column of numbers. A `Vec<f64>` is moved in and a slice is
/// copied.
///
/// `Debug` prints only the length, so that logging a fit or a frame discloses no row.
///
/// Vectors, arrays and iterators of `bool` convert to 0 and 1, and those of integers to the nearest
/// `f64`.
///
/// ```
/// use clinfit_core::Values;
///
/// assert_eq!(*Values::from([true, false]), [1.0, 0.0]);
/// assert_eq!(*Values::from_iter(&[61_u8, 48]), [61.0, 48.0]);
/// ```
#[derive(Clone)]
pub struct Values(Arc<Storage>);

enum Buffer {
    Owned(Vec<f64>),
    Shared(Box<dyn AsRef<[f64]> + Send + Sync + RefUnwindSafe>),
    Indicator(Indicator),
}

/// The column that is 1 at one level of a factor. The kernels read its codes.
struct Indicator {
    factor: Arc<FactorCodes>,
    level: u32,
    /// The numbers, once they have been read as a slice.
    dense: OnceLock<Vec<f64>>,
}

impl Indicator {
    #[cold]
    fn expand_codes(&self) -> &[f64] {
        self.dense.get_or_init(|| {
            let mut values = with_capacity(self.factor.codes().len());
            values.extend(self.factor.codes().iter().map(|&code| f64::from(code == self.level)));
            values
        })
    }
}

struct Storage {
    buffer: Buffer,
    /// The result of [`Values::record_range`].
    range: OnceLock<Option<(f64, f64)>>,
}

impl Values {
    fn from_buffer(buffer: Buffer) -> Self {
        Self(Arc::new(Storage { buffer, range: OnceLock::new() }))
    }

    /// The numbers of `owner`, such as an Arrow buffer, without a copy. They must not change.
    pub fn from_owner(owner: impl AsRef<[f64]> + Send + Sync + RefUnwindSafe + 'static) -> Self {
        Self::from_buffer(Buffer::Shared(Box::new(owner)))
    }

    /// The indicator of `level`, which stores no number until it is read as a slice.
    pub(crate) fn from_level(factor: Arc<FactorCodes>, level: u32) -> Self {
        Self::from_buffer(Buffer::Indicator(Indicator { factor, level, dense: OnceLock::new() }))
    }

    /// The factor and the level, if this is an indicator that is stored as codes.
    #[inline]
    #[doc(hidden)]
    pub fn as_level(&self) -> Option<(&Arc<FactorCodes>, u32)> {
        match &self.0.buffer {
            Buffer::Indicator(Indicator { factor, level, .. }) => Some((factor, *level)),
            Buffer::Owned(_) | Buffer::Shared(_) => None,
        }
    }

    /// Whether a number is stored for each row.
    #[doc(hidden)]
    pub fn is_expanded(&self) -> bool {
        !matches!(&self.0.buffer, Buffer::Indicator(indicator) if indicator.dense.get().is_none())
    }

    /// The number of values.
    #[inline]
    pub fn len(&self) -> usize {
        self.as_level().map_or_else(|| (**self).len(), |(factor, _)| factor.codes().len())
    }

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A function from a row to its value, which leaves an indicator as codes.
    #[inline(always)]
    #[doc(hidden)]
    pub fn create_accessor(&self) -> impl Fn(usize) -> f64 + Copy + Sync {
        let level = self.as_level().map(|(factor, level)| (factor.codes(), level));
        let values: &[f64] = if level.is_some() { &[] } else { self };
        move |row| match level {
            Some((codes, level)) => to_indicator(codes[row] == level),
            None => values[row],
        }
    }

    /// The value in `row`. Unlike an index, it leaves an indicator as codes.
    ///
    /// # Panics
    /// If `row` is out of range.
    #[inline]
    #[doc(hidden)]
    pub fn get_value(&self, row: usize) -> f64 {
        self.create_accessor()(row)
    }

    /// The minimum and maximum, or `None` if it is empty or a value is not finite. They are stored,
    /// so that a design on a frame's column need not read it again.
    #[doc(hidden)]
    pub fn record_range(&self) -> Option<(f64, f64)> {
        *self.0.range.get_or_init(|| compute_min_max(self))
    }

    /// As [`ColumnStatistics::from_values`], with any recorded range.
    pub(crate) fn compute_statistics(&self) -> Option<ColumnStatistics> {
        let range = match (self.as_level(), self.0.range.get()) {
            _ if self.is_empty() => return Some(ColumnStatistics::default()),
            (Some((factor, level)), _) => {
                let row_count = factor.count_rows(level);
                (f64::from(row_count == self.len()), f64::from(row_count > 0))
            }
            (None, Some(&range)) => range?,
            (None, None) => compute_min_max(self)?,
        };
        Some(ColumnStatistics::from_range(self.len(), &self.create_accessor(), range))
    }

    /// The values at `rows`, in that order.
    ///
    /// # Errors
    /// If a row index is out of range.
    pub fn select_rows(&self, rows: &[u32]) -> Result<Self> {
        check_indices("row", rows.iter().map(|&row| row as usize), self.len())?;
        Ok(self.select_rows_unchecked(rows))
    }

    /// The values at `rows`, in that order.
    ///
    /// # Panics
    /// If a row is out of range.
    #[doc(hidden)]
    pub fn select_rows_unchecked(&self, rows: &[u32]) -> Self {
        if let Some((factor, level)) = self.as_level() {
            return Self::from_level(factor.select_rows(rows), level);
        }
        let mut selected = with_capacity(rows.len());
        let source: &[f64] = self;
        if source.len() <= MAX_CACHED_LENGTH.min(2 * rows.len()) {
            // Sequential reads fill the cache about twice as fast as the random ones below.
            let lines = source.iter().step_by(CACHE_LINE_LENGTH);
            std::hint::black_box(lines.fold(0, |bits, value| bits ^ value.to_bits()));
        }
        let upcoming_rows = rows.get(PREFETCH_DISTANCE..).unwrap_or_default();
        selected.extend(rows.iter().zip(upcoming_rows).map(|(&row, &upcoming_row)| {
            prefetch(source, upcoming_row as usize);
            source[row as usize]
        }));
        selected.extend(rows[upcoming_rows.len()..].iter().map(|&row| source[row as usize]));
        selected.into()
    }

    /// [`select_rows_unchecked`](Self::select_rows_unchecked) for several columns, on several threads
    /// if they are long. Adjacent indicators of one factor still share their codes.
    #[doc(hidden)]
    pub fn select_rows_in_columns(columns: &[Self], rows: &[u32]) -> Vec<Self> {
        let runs = Vec::from_iter(columns.chunk_by(Self::shares_codes));
        let first_columns = map_tasks(runs.len(), 8 * runs.len() * rows.len(), |index| {
            runs[index][0].select_rows_unchecked(rows)
        });
        let mut selected = Vec::with_capacity(columns.len());
        for (run, first_column) in runs.iter().zip(first_columns) {
            match first_column.as_level() {
                Some((factor, _)) => selected.extend(
                    (run.iter().filter_map(Self::as_level))
                        .map(|(_, level)| Self::from_level(factor.clone(), level)),
                ),
                None => selected.push(first_column),
            }
        }
        selected
    }

    /// Whether both are indicators that are stored as the same codes.
    #[doc(hidden)]
    pub fn shares_codes(&self, other: &Self) -> bool {
        self.as_level().zip(other.as_level()).is_some_and(|((a, _), (b, _))| Arc::ptr_eq(a, b))
    }

    /// Whether both refer to the same storage, and so are equal.
    #[doc(hidden)]
    pub fn is_same_column(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Values").field("len", &self.len()).finish_non_exhaustive()
    }
}

impl Deref for Values {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        match &self.0.buffer {
            Buffer::Owned(values) => values,
            Buffer::Shared(owner) => (**owner).as_ref(),
            Buffer::Indicator(indicator) => indicator.expand_codes(),
        }
    }
}

impl Default for Values {
    fn default() -> Self {
        Vec::<f64>::new().into()
    }
}

impl PartialEq for Values {
    fn eq(&self, other: &Self) -> bool {
        let [get_left, get_right] = [self, other].map(Self::create_accessor);
        self.len() == other.len() && (0..self.len()).all(|row| get_left(row) == get_right(row))
    }
}

impl From<Vec<f64>> for Values {
    fn from(values: Vec<f64>) -> Self {
        Self::from_buffer(Buffer::Owned(values))
    }
}

impl<const N: usize> From<[f64; N]> for Values {
    fn from(values: [f64; N]) -> Self {
        values.to_vec().into()
    }
}

impl<T: AsRef<[f64]> + ?Sized> From<&T> for Values {
    fn from(values: &T) -> Self {
        let mut copy = zeros(values.as_ref().len());
        copy.copy_from_slice(values.as_ref());
        copy.into()
    }
}

impl FromIterator<f64> for Values {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<'a> FromIterator<&'a f64> for Values {
    fn from_iter<I: IntoIterator<Item = &'a f64>>(values: I) -> Self {
        values.into_iter().copied().collect()
    }
}

/// Implements the conversions from vectors, arrays and iterators of each `$element` type.
macro_rules! implement_conversions {
    ($($element:ty),* => |$value:ident| $conversion:expr) => {$(
        impl FromIterator<$element> for Values {
            fn from_iter<I: IntoIterator<Item = $element>>(values: I) -> Self {
                values.into_iter().map(|$value| $conversion).collect()
            }
        }

        impl<'a> FromIterator<&'a $element> for Values {
            fn from_iter<I: IntoIterator<Item = &'a $element>>(values: I) -> Self {
                values.into_iter().copied().collect()
            }
        }

        impl From<Vec<$element>> for Values {
            fn from(values: Vec<$element>) -> Self {
                values.into_iter().collect()
            }
        }

        impl<const N: usize> From<[$element; N]> for Values {
            fn from(values: [$element; N]) -> Self {
                values.into_iter().collect()
            }
        }
    )*};
}

implement_conversions!(bool => |value| to_indicator(value));
implement_conversions!(i8, i16, i32, u8, u16, u32 => |value| f64::from(value));
implement_conversions!(i64, isize, u64, usize => |value| value as f64);
