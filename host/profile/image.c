#include "host/profile/image.h"

#include "sonde/digest.h"

struct column_head {
	uint32_t version, number;
	uint64_t len;
};

// Where a table keeps one of its columns, or its text.
struct column_place {
	size_t len_offset, at_offset, item_bytes;
};

static struct column_place place_of(const ProtobufCFieldDescriptor *field)
{
	if (field->type == PROTOBUF_C_TYPE_BYTES)
		return (struct column_place){ field->offset + offsetof(ProtobufCBinaryData, len),
					      field->offset + offsetof(ProtobufCBinaryData, data),
					      1 };
	return (struct column_place){ field->quantifier_offset, field->offset,
				      field->type == PROTOBUF_C_TYPE_UINT32 ? 4 : 8 };
}

// All but the first field, which is the version.
#define EACH_FIELD(field) \
	for (const ProtobufCFieldDescriptor *field = pb__profile__descriptor.fields + 1; \
	     (field) < pb__profile__descriptor.fields + pb__profile__descriptor.n_fields; \
	     (field)++)

static size_t padding(size_t bytes)
{
	return -bytes % 8;
}

void image_drain(const Pb__Profile *table, struct buf *out)
{
	size_t start = out->len + sizeof(struct digest);
	buf_put(out, &(struct digest){ 0 }, sizeof(struct digest));
	EACH_FIELD(field)
	{
		struct column_place place = place_of(field);
		size_t len;
		void *at;
		memcpy(&len, (const char *)table + place.len_offset, sizeof(len));
		memcpy(&at, (const char *)table + place.at_offset, sizeof(at));
		buf_put(out, &(struct column_head){ table->version, field->id, len },
			sizeof(struct column_head));
		if (len)
			buf_put(out, at, len * place.item_bytes);
		buf_put(out, &(uint64_t){ 0 }, padding(len * place.item_bytes));
		if (field->type != PROTOBUF_C_TYPE_BYTES)
			free(at);
	}
	struct digest digest = digest_of(out->at + start, out->len - start);
	memcpy(out->at + start - sizeof(digest), &digest, sizeof(digest));
}

bool image_read(Pb__Profile *table, struct cursor bytes)
{
	struct digest stated;
	cursor_copy(&bytes, stated.bytes, sizeof(stated.bytes));
	struct digest found = digest_of(bytes.at, bytes.left);
	pb__profile__init(table);
	EACH_FIELD(field)
	{
		struct column_place place = place_of(field);
		struct column_head head;
		cursor_copy(&bytes, &head, sizeof(head));
		if (bytes.failed || head.number != field->id ||
		    head.len > bytes.left / place.item_bytes)
			return false;
		size_t len = (size_t)head.len;
		table->version = head.version;
		memcpy((char *)table + place.len_offset, &len, sizeof(len));
		memcpy((char *)table + place.at_offset, &bytes.at, sizeof(bytes.at));
		cursor_take(&bytes, len * place.item_bytes + padding(len * place.item_bytes));
	}
	return !bytes.failed && digest_eq(&stated, &found);
}
