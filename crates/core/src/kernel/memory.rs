//! Allocation of long columns in huge pages, and cache prefetching.

/// The number of `f64` values in a cache line.
pub(super) const CACHE_LINE_LENGTH: usize = 8;

/// A vector of `length` zeros.
pub fn zeros(length: usize) -> Vec<f64> {
    advise_huge_pages(vec![0.0; length])
}

/// An empty vector with capacity for `capacity` items.
pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    advise_huge_pages(Vec::with_capacity(capacity))
}

/// Prefetches `values[index]` into cache. An out-of-range `index` is permitted.
#[inline(always)]
pub fn prefetch(values: &[f64], index: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        let address = values.as_ptr().wrapping_add(index).cast();
        sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (values, index);
}

/// Advises Linux to back a large vector with huge pages. Without them, page faults slow a Cox fit
/// with many rows by 10%, and curves of millions of rows by 50%.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn advise_huge_pages<T>(mut vector: Vec<T>) -> Vec<T> {
    const HUGE_PAGE_SIZE: usize = 2 << 20;
    let byte_count = vector.capacity() * size_of::<T>();
    if byte_count >= 2 * HUGE_PAGE_SIZE {
        let start = vector.as_mut_ptr().cast::<u8>();
        let alignment_offset = start.addr().wrapping_neg() % HUGE_PAGE_SIZE;
        let length = (byte_count - alignment_offset) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
        // SAFETY: the range is page-aligned and lies inside the vector's allocation, and this
        // advice changes neither its contents nor its permissions. If it fails, nothing has
        // changed.
        unsafe {
            libc::madvise(start.wrapping_add(alignment_offset).cast(), length, libc::MADV_HUGEPAGE)
        };
    }
    vector
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages<T>(vector: Vec<T>) -> Vec<T> {
    vector
}
