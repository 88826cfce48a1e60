// Limits that both ends enforce. docs/format.md lists them.
#pragma once

#include "sonde/base.h"

#define PROTOCOL_VERSION 3

#define FRAME_MAX_BYTES (4 * MIB)
#define FILE_SLICE_BYTES (256 * KIB) // of a fetched or uploaded file, per frame
#define FILE_MAX_BYTES (UINT64_C(16) << 30)
#define FILES_MAX 100000
#define PATH_MAX_BYTES 4096
#define SENSORS_MAX 256
#define MARKS_MAX 10000
#define MARK_LABEL_MAX_BYTES 200
#define RUNNING_PIDS_MAX 1000
#define PROGRAM_PATIENCE_S 30  // with a program that was asked to end
#define STDIO_WINDOW_BYTES MIB // of the program's input or output, sent and not yet written

#define STACK_COPY_MAX_BYTES 65528 // the kernel's own limit
#define STACK_PEEK_MAX_BYTES (4 * MIB)
#define CHAIN_MAX_FRAMES 1024
#define REGS_MAX 64

// An encoder starts a new chunk or segment well below these; a decoder refuses more.
#define CHUNK_MAX_BYTES (16 * MIB) // decompressed
#define SEGMENT_MAX_PAGES 8192
#define SEGMENT_MAX_CODES (1U << 21)
#define SEGMENT_MAX_THREADS 32768
#define SEGMENT_MAX_REGIONS (1U << 18)
