//! The process's allocator: mimalloc for speed, and the system's for buffers.
//!
//! mimalloc keeps pages for each size and each thread. Batches come in many sizes and pass between threads, so it would
//! hold about twice the memory that they take.

use std::alloc::{GlobalAlloc, Layout, System};
use std::convert::Infallible;
use std::time::Duration;

use mimalloc::MiMalloc;

const BUFFER: usize = 16 << 10;
const QUIET: Duration = Duration::from_secs(2);

pub struct Allocator;

fn is_buffer(size: usize) -> bool {
    size >= BUFFER
}

// SAFETY: a block goes back to the allocator that gave it, since its size alone says which that is.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { if is_buffer(layout.size()) { System.alloc(layout) } else { MiMalloc.alloc(layout) } }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { if is_buffer(layout.size()) { System.alloc_zeroed(layout) } else { MiMalloc.alloc_zeroed(layout) } }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe {
            if is_buffer(layout.size()) { System.dealloc(block, layout) } else { MiMalloc.dealloc(block, layout) }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match (is_buffer(layout.size()), is_buffer(size)) {
            (true, true) => unsafe { System.realloc(block, layout, size) },
            (false, false) => unsafe { MiMalloc.realloc(block, layout, size) },
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

/// Gives freed buffers back to the system each time that a count of rows has come to rest.
pub(crate) async fn trim_when_quiet(rows: impl Fn() -> u64) -> Infallible {
    let (mut seen, mut trimmed) = (0, None);
    loop {
        tokio::time::sleep(QUIET).await;
        let now = rows();
        if std::mem::replace(&mut seen, now) == now && trimmed.replace(now) != Some(now) {
            // SAFETY: it has no preconditions. Other systems' allocators give memory back by themselves.
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            unsafe {
                libc::malloc_trim(0)
            };
        }
    }
}
