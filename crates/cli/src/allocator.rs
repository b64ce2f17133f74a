//! The program's allocator, which keeps large blocks in one arena of huge pages.
//!
//! The system allocator returns each large block to the kernel, so a short run spends up to a third
//! of its time in page faults. A library must leave this choice to its caller.

#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    collections::BTreeMap,
    ops::Range,
    ptr,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

/// A smaller block comes from the system allocator. So do the nodes of the free list, whose
/// allocation therefore never waits for its own lock.
const MIN_BLOCK_BYTES: usize = 128 << 10;
/// The reserved address space, and so the most memory that stays resident after it is freed. A
/// block that does not fit comes from the system allocator.
const ARENA_BYTES: usize = 1 << 30;
const HUGE_PAGE_BYTES: usize = 2 << 20;
/// The alignment of every block.
const CACHE_LINE_BYTES: usize = 64;

/// The length that a block of `size` bytes occupies. An odd number of cache lines keeps equal rows
/// of consecutive columns in different cache sets.
fn pad_size(size: usize) -> usize {
    (size.div_ceil(CACHE_LINE_BYTES) | 1) * CACHE_LINE_BYTES
}

/// The unused parts of an arena, as byte offsets.
struct FreeList {
    /// The length of each free range below `top`, by its start. No two are adjacent.
    gaps: BTreeMap<usize, usize>,
    /// The end of the last block.
    top: usize,
    /// The highest `top` so far. Memory above it has never been written, so it is zero.
    high_water_mark: usize,
}

impl FreeList {
    const fn new() -> Self {
        Self { gaps: BTreeMap::new(), top: 0, high_water_mark: 0 }
    }

    /// The lowest free range of `length` bytes, and the number of its leading bytes that may be
    /// non-zero.
    fn allocate(&mut self, length: usize) -> Option<(usize, usize)> {
        let gap = self.gaps.iter().find(|&(_, &gap_length)| gap_length >= length);
        let start = gap.map_or(self.top, |(&start, _)| start);
        let dirty_length = length.min(self.high_water_mark - start);
        self.reserve_at(start, length).then_some((start, dirty_length))
    }

    /// Reserves `length` bytes at `start`, if a free range begins there and is long enough.
    fn reserve_at(&mut self, start: usize, length: usize) -> bool {
        if start == self.top && length <= ARENA_BYTES - start {
            self.top += length;
            self.high_water_mark = self.high_water_mark.max(self.top);
            return true;
        }
        let Some(&gap_length) = self.gaps.get(&start).filter(|&&gap| gap >= length) else {
            return false;
        };
        self.gaps.remove(&start);
        if gap_length > length {
            self.gaps.insert(start + length, gap_length - length);
        }
        true
    }

    /// Frees `range`, and merges it with its free neighbours.
    fn release(&mut self, mut range: Range<usize>) {
        if let Some((&start, &length)) = self.gaps.range(..range.start).next_back()
            && start + length == range.start
        {
            self.gaps.remove(&start);
            range.start = start;
        }
        range.end += self.gaps.remove(&range.end).unwrap_or(0);
        if range.end == self.top {
            self.top = range.start;
        } else {
            self.gaps.insert(range.start, range.len());
        }
    }

    /// Changes the length of `block` to `length` without moving it, if that is possible.
    fn resize(&mut self, block: Range<usize>, length: usize) -> bool {
        if length < block.len() {
            self.release(block.start + length..block.end);
        }
        length <= block.len() || self.reserve_at(block.end, length - block.len())
    }
}

/// Serves large blocks from the arena, and all others from [`System`].
pub(crate) struct ArenaAllocator {
    /// The exposed address of the arena, or `None` if the kernel did not provide one.
    base_address: OnceLock<Option<usize>>,
    free_list: Mutex<FreeList>,
}

/// Maps the arena, and returns its address. Pages become resident only when they are written.
fn map_arena() -> Option<usize> {
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let length = ARENA_BYTES + HUGE_PAGE_BYTES;
    // SAFETY: a new anonymous mapping aliases no memory, and the advice changes neither its contents
    // nor its permissions.
    let mapping = unsafe {
        let mapping = libc::mmap(ptr::null_mut(), length, protection, flags, -1, 0);
        (mapping != libc::MAP_FAILED)
            .then(|| libc::madvise(mapping, length, libc::MADV_HUGEPAGE))?;
        mapping
    };
    Some(mapping.expose_provenance().next_multiple_of(HUGE_PAGE_BYTES))
}

impl ArenaAllocator {
    pub(crate) const fn new() -> Self {
        Self { base_address: OnceLock::new(), free_list: Mutex::new(FreeList::new()) }
    }

    fn lock_free_list(&self) -> MutexGuard<'_, FreeList> {
        self.free_list.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A block of the arena and the number of its leading bytes that may be non-zero, if `layout`
    /// belongs there and fits.
    #[inline]
    fn allocate_block(&self, layout: Layout) -> Option<(*mut u8, usize)> {
        if layout.size() < MIN_BLOCK_BYTES || layout.align() > CACHE_LINE_BYTES {
            return None;
        }
        let base_address = (*self.base_address.get_or_init(map_arena))?;
        let (start, dirty_length) = self.lock_free_list().allocate(pad_size(layout.size()))?;
        Some((ptr::with_exposed_provenance_mut(base_address + start), dirty_length))
    }

    /// The offsets of the block at `pointer`, if it is in the arena.
    #[inline]
    fn find_block(&self, pointer: *mut u8, layout: Layout) -> Option<Range<usize>> {
        if layout.size() < MIN_BLOCK_BYTES {
            return None;
        }
        let start = pointer.addr().wrapping_sub((*self.base_address.get()?)?);
        (start < ARENA_BYTES).then(|| start..start + pad_size(layout.size()))
    }
}

// SAFETY: `FreeList` gives out disjoint ranges of a mapping that is never unmapped, at multiples of
// `CACHE_LINE_BYTES`. A pointer returns to the allocator that its address and size identify.
unsafe impl GlobalAlloc for ArenaAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's guarantees for `layout` are those that `System` requires.
        self.allocate_block(layout).map_or_else(|| unsafe { System.alloc(layout) }, |block| block.0)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some((pointer, dirty_length)) = self.allocate_block(layout) else {
            // SAFETY: the caller's guarantees for `layout` are those that `System` requires.
            return unsafe { System.alloc_zeroed(layout) };
        };
        // SAFETY: `dirty_length` is at most the length of the block, which is not yet shared.
        unsafe { pointer.write_bytes(0, dirty_length) };
        pointer
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        match self.find_block(pointer, layout) {
            Some(block) => self.lock_free_list().release(block),
            // SAFETY: a block outside the arena came from `System`, with `layout`.
            None => unsafe { System.dealloc(pointer, layout) },
        }
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let is_large = new_size >= MIN_BLOCK_BYTES;
        if let Some(block) = self.find_block(pointer, layout) {
            if is_large && self.lock_free_list().resize(block, pad_size(new_size)) {
                return pointer;
            }
        } else if !is_large || layout.size() >= MIN_BLOCK_BYTES {
            // SAFETY: a block outside the arena came from `System`, with `layout`.
            return unsafe { System.realloc(pointer, layout, new_size) };
        }
        // SAFETY: the caller guarantees that `new_size` gives a valid layout, and that `pointer` is a
        // live block of `layout`. The new block is disjoint from it.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(pointer, moved, layout.size().min(new_size));
                self.dealloc(pointer, layout);
            }
            moved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merges_free_ranges_and_reuses_the_lowest() {
        let mut list = FreeList::new();
        assert_eq!(
            [64; 4].map(|length| list.allocate(length)),
            [0, 64, 128, 192].map(|s| Some((s, 0)))
        );
        list.release(0..64);
        list.release(128..192);
        assert!(!list.resize(64..128, 192));
        list.release(64..128);
        assert_eq!(list.allocate(192), Some((0, 192)));
        list.release(192..256);
        assert_eq!(list.allocate(128), Some((192, 64)));
        assert_eq!(list.allocate(ARENA_BYTES), None);
    }

    #[test]
    fn keeps_contents_and_zeroes_reused_blocks() {
        // The test binary uses this allocator. The sizes cross `MIN_BLOCK_BYTES` in both directions.
        let mut vectors = vec![Vec::new(); 7];
        for step in 0..400_usize {
            let index = step * step % vectors.len();
            let length = step * 7919 % 300 * 1000;
            let marker = index as u8 + 1;
            let vector = &mut vectors[index];
            assert!(vector.iter().all(|&byte| byte == marker));
            if step % 3 == 0 {
                *vector = vec![0; length];
                assert!(vector.iter().all(|&byte| byte == 0));
                vector.fill(marker);
            } else {
                vector.resize(length, marker);
                vector.shrink_to_fit();
            }
        }
    }
}
