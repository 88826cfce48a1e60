// Appends records to a result's stream, as a session does with an agent's.
#pragma once

#include "proto/record.pb-c.h"
#include "sonde/buf.h"

// Set `fd`, which it borrows, and zero the rest.
struct writer {
	int fd;
	int failure; // the errno of the first write that failed; nothing is written after it
	uint64_t sequence, bytes;
	struct buf frame;
};

void writer_deinit(struct writer *writer);
void writer_put(struct writer *writer, Pb__Record record);

// As in WRITER_PUT(writer, CHUNK, chunk, &chunk).
#define WRITER_PUT(writer, kind, field, value) \
	writer_put(writer, (Pb__Record){ PROTOBUF_C_MESSAGE_INIT(&pb__record__descriptor), \
					 .body_case = PB__RECORD__BODY_##kind, .field = (value) })
