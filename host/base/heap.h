// Finalizing fills tens of megabytes once, and a fault for each 4 KiB would take a fifth of its
// time.
#pragma once

// Asks that the calling thread's next allocations come from huge pages, and that what is freed is
// used again rather than given back. With another allocator than glibc's, it does nothing.
void heap_prepare(void);
