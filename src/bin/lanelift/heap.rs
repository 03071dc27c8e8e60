//! The command's heap, which never gives a small block back to the system.
//!
//! A compilation builds trees of millions of nodes, and is over in milliseconds. With the C library's heap, a third of
//! that time goes into merging free blocks and into page faults. Here a free block waits in its thread's list for the
//! next request of its size, and new blocks are cut from huge pages. The library leaves the choice to its host.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;

/// The alignment of every block, and the step between their sizes.
const GRAIN: usize = 16;
/// A larger block comes from the system, which can reuse it at another size.
const MOST_KEPT: usize = 1024;
const CLASSES: usize = MOST_KEPT / GRAIN;
/// The size of a huge page.
const CHUNK: usize = 2 << 20;

pub(crate) struct Heap;

/// Blocks of one class can stand in for each other. They have one grain more than its number.
#[inline]
fn class_of(size: usize, align: usize) -> Option<usize> {
    (align <= GRAIN && size <= MOST_KEPT).then(|| (size - 1) / GRAIN)
}

struct Pool {
    /// For each class, a list that is linked through the first word of its blocks.
    free: [Cell<*mut u8>; CLASSES],
    /// The part of the newest chunk that has not been handed out.
    rest: Cell<*mut u8>,
    rest_bytes: Cell<usize>,
}

thread_local! {
    static POOL: Pool = const {
        Pool { free: [const { Cell::new(null_mut()) }; CLASSES], rest: Cell::new(null_mut()), rest_bytes: Cell::new(0) }
    };
}

impl Pool {
    #[inline]
    fn take(&self, class: usize) -> *mut u8 {
        let block = self.free[class].get();
        if !block.is_null() {
            // SAFETY: `dealloc` wrote the link, and nothing has used the block since.
            self.free[class].set(unsafe { block.cast::<*mut u8>().read() });
            return block;
        }
        let bytes = (class + 1) * GRAIN;
        if self.rest_bytes.get() < bytes && !self.add_chunk() {
            return null_mut();
        }
        self.rest_bytes.set(self.rest_bytes.get() - bytes);
        self.rest.replace(self.rest.get().wrapping_add(bytes))
    }

    #[cold]
    fn add_chunk(&self) -> bool {
        // SAFETY: the size is not zero, and is a power of two.
        let chunk = unsafe { System.alloc(Layout::from_size_align_unchecked(CHUNK, CHUNK)) };
        if chunk.is_null() {
            return false;
        }
        #[cfg(target_os = "linux")]
        // SAFETY: the advice changes no contents.
        unsafe {
            libc::madvise(chunk.cast(), CHUNK, libc::MADV_HUGEPAGE)
        };
        self.rest.set(chunk);
        self.rest_bytes.set(CHUNK);
        true
    }
}

// SAFETY: a layout always has the same class, and a block is in one list or with one owner. Chunks are never freed, so
// any thread may keep a block.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match class_of(layout.size(), layout.align()) {
            Some(class) => POOL.with(|pool| pool.take(class)),
            // SAFETY: the caller's promises are passed on.
            None => unsafe { System.alloc(layout) },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `alloc` with this layout, and one of a class has room for the link.
        unsafe {
            match class_of(layout.size(), layout.align()) {
                Some(class) => block.cast::<*mut u8>().write(POOL.with(|pool| pool.free[class].replace(block))),
                None => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block came from `alloc` with this layout, and the caller promises that the new one is valid.
        unsafe {
            match [layout.size(), size].map(|size| class_of(size, layout.align())) {
                [None, None] => System.realloc(block, layout, size),
                [old, new] if old == new => block,
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}
