// The sample decoder. The input is a segment's chunks before compression, each after its length.
#include "proto/decoder.h"

#include <assert.h>

#include "proto/extra.h"
#include "proto/slice.h"
#include "tests/support/fuzz.h"

static void word_check(const struct decoder *decoder, sieved_t word)
{
	assert(!sieved_is_code(word) || sieved_code(word) < decoder->codes.len);
}

// The unwinder uses these indexes unchecked.
static void sample_check(const struct decoder *decoder, struct decoded_thread *thread)
{
	sieved_t word;
	struct extra extra;
	struct extra_count others[EXTRA_OTHERS_MAX];
	if (extra_parse(thread->extra, &extra, others))
		assert(extra.label.left < thread->extra.left);
	ARRAY_EACH(reg, thread->regs)
		word_check(decoder, *reg);
	VEC_EACH(code, &thread->user_chain)
		assert(*code < decoder->codes.len);
	VEC_EACH(code, &thread->kernel_chain)
		assert(*code < decoder->codes.len);
	for (uint64_t i = 0; i < 64; i++)
		if (stack_window_read(&thread->stack, thread->stack.start + i * thread->word_bytes,
				      &word))
			word_check(decoder, word);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(decoder_deinit) struct decoder decoder;
	SCOPED_BUF struct buf scratch = { 0 };
	decoder_init(&decoder);
	for (struct cursor in = cursor_over(data, size); in.left;) {
		uint64_t len = cursor_varint(&in);
		struct cursor plain = cursor_take(&in, MIN(len, in.left));
		ProtobufCBinaryData packed = slice_pack(&scratch, plain.at, plain.left);
		if (!decoder_load(&decoder, packed.data, packed.len))
			break;
		VEC_EACH(code, &decoder.codes)
			assert(code->region < decoder.regions.len);
		for (struct decoded_thread *thread; (thread = decoder_next(&decoder));)
			sample_check(&decoder, thread);
	}
	decoder_load(&decoder, data, size);
	return 0;
}
