#include "host/import/writer.h"

#include "proto/control.pb-c.h"
#include "proto/frame.h"
#include "sonde/io.h"

void writer_deinit(struct writer *writer)
{
	buf_deinit(&writer->frame);
}

void writer_put(struct writer *writer, Pb__Record record)
{
	Pb__FromAgent message = PB__FROM_AGENT__INIT;
	message.body_case = PB__FROM_AGENT__BODY_RECORD;
	message.record = &record;
	record.sequence = writer->sequence++;
	writer->frame.len = 0;
	frame_append(&writer->frame, &message.base);
	if (!writer->failure && !io_write_all(writer->fd, writer->frame.at, writer->frame.len))
		writer->failure = errno;
	writer->bytes += writer->frame.len;
}
