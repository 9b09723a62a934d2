#pragma once

// FUSE behaviour that differs between Linux versions and that INIT does not report.

namespace sievefs {

// Throws Error if a short READ reply may fail to lower the kernel's file size. Readers of a file
// that shrinks would then get NUL bytes.
void check_kernel_supports_live_view();

// Whether NOTIFY_STORE zero-fills the rest of a file's last page. If it does not, mmap exposes
// uninitialized memory beyond the end of the file (CVE-2024-44947).
bool kernel_zero_fills_stored_pages();

// Whether the page cache of a FUSE file can hold folios of more than one page.
bool kernel_has_large_fuse_folios();

}  // namespace sievefs
