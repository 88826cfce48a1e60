// From a perf.data to a stream, all of whose samples must decode again.
#include <assert.h>
#include <sys/mman.h>

#include "host/import/caveats.h"
#include "host/import/epilogue.h"
#include "host/import/kernel_symbols.h"
#include "host/replay/chunk.h"
#include "host/replay/kernel_layout.h"
#include "tests/support/fuzz.h"

static void say_nothing(struct console *console, const char *text)
{
	(void)console;
	(void)text;
}

static uint64_t samples_decode(const struct stream *stream)
{
	uint64_t samples = 0;
	struct decoder decoder;
	decoder_init(&decoder);
	VEC_EACH(chunk, &stream->chunks) {
		if (!chunk->index) {
			decoder_deinit(&decoder);
			decoder_init(&decoder);
		}
		chunk_decode(&decoder, chunk);
		while (decoder_next(&decoder))
			samples++;
	}
	decoder_deinit(&decoder);
	return samples;
}

// The same bytes also serve as a kernel's notes and symbols.
static void kernel_files_read(const struct mapped *mapped, const uint8_t *data, size_t size)
{
	SCOPED_BUF struct buf fitted = { 0 };
	struct buf text = { 0 };
	buf_put(&text, data, size);
	kernel_symbols_fit(&text, mapped, true, &fitted);
	free(kernel_build_id((struct fields){ cursor_over(data, size) }));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(conversion_deinit) struct conversion conversion = { 0 };
	SCOPED(stream_close) struct stream stream = { 0 };
	SCOPED(kernel_layout_deinit) struct kernel_layout layout = { 0 };
	SCOPED_BUF struct buf written = { 0 };
	SCOPED_FD int out = memfd_create("stream", 0);
	int in = memfd_create("perf.data", 0);
	assert(io_write_all(in, data, size) && lseek(in, 0, SEEK_SET) == 0);
	SCOPED(err_release)
	struct err *err = reader_adopt(&conversion.reader, in, "perf.data", &conversion.recording);
	if (!err) {
		conversion.writer.fd = out;
		conversion_run(&conversion, &(struct console){ say_nothing, say_nothing });
		epilogue_write(&conversion);
		free(caveats_shortfall(&conversion));
		assert(lseek(out, 0, SEEK_SET) == 0 && io_read_all(out, &written, SIZE_MAX));
		stream_parse(&stream, cursor_over(written.at, written.len));
		assert(stream.begin && stream.end && !stream.damaged_bytes);
		assert(samples_decode(&stream) == conversion.tally.samples);
		kernel_layout_read(&layout, &stream);
	}
	kernel_files_read(&conversion.mapped, data, size);
	return 0;
}
