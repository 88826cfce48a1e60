#include "host/import/shelf.h"

#include "host/binary/elf_file.h"
#include "host/import/kernel_symbols.h"
#include "sonde/clock.h"

#define NOTES_MAX 10
#define KALLSYMS_MAX_BYTES (256 * MIB)
#define RECORDED_ID_DIGITS 40 // perf keeps no more of a longer one

static uint32_t id_of(const struct shelf *shelf, const struct recorded_file *file)
{
	return (uint32_t)(file - shelf->conversion->mapped.files.at) + 1;
}

bool shelf_has(const struct shelf *shelf, const struct recorded_file *file)
{
	return receipt_file(shelf->receipt, id_of(shelf, file), &(struct digest){ 0 });
}

void shelf_excuse(struct shelf *shelf, const struct recorded_file *file, const char *reason)
{
	receipt_set_problem(shelf->receipt, id_of(shelf, file), reason);
}

// A warning about one file. There are only so many of them.
PRINTF_LIKE(2, 3) static void shelf_note(struct shelf *shelf, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	SCOPED_FREE char *text = str_vformat(format, args);
	va_end(args);
	if (!str_vec_has(&shelf->receipt->notes, text) && shelf->notes++ < NOTES_MAX)
		VEC_PUSH(&shelf->receipt->notes, MEM_TAKE(text));
}

// Takes over `err`, which says how the way into the cache went.
static bool cached_put(struct shelf *shelf, struct recorded_file *file, const struct digest *digest,
		       struct err *err)
{
	if (!err)
		err = cache_export(&shelf->cache, digest, shelf->result->binaries_dir,
				   digest_text(digest).text);
	bool is_stored = !err;
	if (is_stored)
		receipt_set_file(shelf->receipt, id_of(shelf, file), digest);
	else
		shelf_excuse(shelf, file, err->message);
	err_destroy(err);
	return is_stored;
}

bool shelf_put(struct shelf *shelf, struct recorded_file *file, const char *path)
{
	struct digest digest;
	struct stat status;
	if (stat(path, &status) != 0)
		return false;
	file->size = (uint64_t)status.st_size;
	file->modified_ns = timespec_ns(status.st_mtim);
	return cached_put(shelf, file, &digest, cache_import(&shelf->cache, path, &digest));
}

static struct err *bytes_cache(const struct cache *cache, const struct buf *bytes,
			       struct digest *digest)
{
	SCOPED(draft_deinit) struct draft draft = DRAFT_INIT;
	*digest = digest_of(bytes->at, bytes->len);
	if (cache_has(cache, digest))
		return NULL;
	TRY(draft_open(&draft, cache->binaries_dir));
	TRY(draft_write(&draft, bytes->at, bytes->len));
	return cache_publish(cache, &draft, digest);
}

bool shelf_put_bytes(struct shelf *shelf, struct recorded_file *file, const struct buf *bytes)
{
	struct digest digest;
	file->size = bytes->len;
	return cached_put(shelf, file, &digest, bytes_cache(&shelf->cache, bytes, &digest));
}

static bool ids_agree(const char *recorded, const char *found)
{
	return found && !strncmp(recorded, found, RECORDED_ID_DIGITS);
}

bool shelf_offer(struct shelf *shelf, struct recorded_file *file, const char *path,
		 const char *shown)
{
	SCOPED(elf_file_close) struct elf_file elf = { 0 };
	SCOPED(err_release) struct err *err = elf_file_open(&elf, path);
	if (err)
		return false;
	if (file->build_id && !ids_agree(file->build_id, elf.build_id)) {
		if (shown)
			shelf_note(shelf,
				   "skipped %s: its build id is %s, and the one that ran had %s; "
				   "give -search-dir that build",
				   shown, elf.build_id ? elf.build_id : "missing", file->build_id);
		return false;
	}
	if (file->build_id)
		str_replace(&file->build_id, MEM_TAKE(elf.build_id));
	return shelf_put(shelf, file, path);
}

bool shelf_offer_kernel(struct shelf *shelf, struct recorded_file *file, const char *path,
			const char *build_id)
{
	SCOPED_BUF struct buf text = { 0 };
	SCOPED_BUF struct buf fitted = { 0 };
	if ((file->build_id && !ids_agree(file->build_id, build_id)) ||
	    !io_read_file(path, &text, KALLSYMS_MAX_BYTES))
		return false;
	const char *flaw = kernel_symbols_fit(&text, &shelf->conversion->mapped,
					      file->build_id != NULL, &fitted);
	if (flaw)
		shelf_excuse(shelf, file, flaw);
	return !flaw && shelf_put_bytes(shelf, file, &fitted);
}

char *shelf_kernel_id(const struct shelf *shelf, const char *notes_path)
{
	SCOPED_BUF struct buf notes = { 0 };
	io_read_file(notes_path, &notes, MIB);
	return kernel_build_id((struct fields){ cursor_over(notes.at, notes.len),
						shelf->conversion->reader.sources.at->swapped });
}
