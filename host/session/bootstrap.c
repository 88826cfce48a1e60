#include "host/session/bootstrap.h"

#include <ctype.h>

#include "host/arch/arch.h"
#include "proto/link.h"
#include "sonde/digest.h"

#define LINE_MAX_BYTES (64 * KIB)
#define PLAIN_DIR_MAX_BYTES 256

// It must pass through csh and fish inside single quotes, so it has no '!', backslash or newline.
// Its variables start with s_, since an exported one would reach the program.
static const char script_head[] =
	"echo; echo @sonde started; "
	"[ -c /dev/null ] || { echo @sonde lacks /dev/null; exit; }; "
	"s_m=$(uname -sm) || { echo @sonde lacks uname; exit; }; case $s_m in ";

static const char script_tail[] =
	"*) echo \"@sonde unsupported $s_m\"; exit;; esac; "
	"s_u=sonde-$(id -u 2>/dev/null || echo $USER); "
	"s_x=${XDG_CACHE_HOME:-${HOME:+$HOME/.cache}}; "
	"if [ -n \"$s_p\" ]; then set -- \"$s_p\" \"$s_p/$s_u\"; "
	"else set -- \"${TMPDIR:-/tmp}/$s_u\" /var/tmp/$s_u /dev/shm/$s_u; "
	"[ -z \"$s_x\" ] || set -- \"$s_x/sonde\" \"$@\"; fi; "
	"s_own() { if [ -h \"$1\" ]; then false; else [ -O \"$1\" ]; fi; }; "
	"s_whole() { s_own \"$1\" && s_x=$(\"$1\" digest 2>&1 </dev/null) && "
	"case $s_x in *$s_h) ;; *) false;; esac; }; "
	"for s_d; do s_f=$s_d/sonde-agent-$s_h; "
	"s_own \"$s_d\" && s_whole \"$s_f\" && exec \"$s_f\" $s_a; done; "
	"for s_x in mkdir chmod mv rm; do "
	"type $s_x >/dev/null 2>&1 || { echo @sonde lacks $s_x; exit; }; done; "
	// dd reads short on pipes, so it may only take single bytes.
	"s_take() { if head -c 1 </dev/null >/dev/null 2>&1; then head -c $s_n; "
	"else dd bs=1 count=$s_n 2>/dev/null; fi; }; "
	"s_drop() { [ -z \"$s_t\" ] || rm -f \"$s_t\"; [ -z \"$s_c\" ] || rmdir \"$s_d\"; } "
	"2>/dev/null; "
	"s_no() { s_drop; echo \"@sonde unusable $s_d ($1)\"; }; "
	// A folder is proved by filling a file to size and running one, before anything is sent.
	"for s_d; do s_f=$s_d/sonde-agent-$s_h s_t= s_c=; "
	"[ -d \"$s_d\" ] || { (umask 077; mkdir -p \"$s_d\") 2>/dev/null && s_c=1; } || "
	"{ s_no \"cannot be made\"; continue; }; "
	"s_own \"$s_d\" || { s_no \"belongs to someone else, or is a link\"; continue; }; "
	"s_t=$s_d/.new-$$; rm -f \"$s_t\" 2>/dev/null; "
	"(set -C; s_take </dev/zero >\"$s_t\") 2>/dev/null || "
	"{ s_no \"read-only or full\"; continue; }; "
	// Without /proc, busybox cannot find itself to run a script, which is status 127.
	"echo exit >\"$s_t\" && chmod 700 \"$s_t\" && \"$s_t\" 2>/dev/null || [ $? = 127 ] || "
	"{ s_no \"mounted noexec\"; continue; }; "
	// However the link ends from here on, nothing is left behind.
	"trap s_drop 0; trap exit 1 13 15; "
	"echo @sonde send $s_i; IFS= read -r s_x; echo \"@sonde heard $s_x\"; s_take >\"$s_t\"; "
	"s_whole \"$s_t\" && mv -f \"$s_t\" \"$s_f\" && exec \"$s_f\" $s_a; "
	"s_x=\"status $? $s_x\"; s_drop; echo \"@sonde broken $s_x\"; exit; done; "
	"echo @sonde no-folder";

// Reading the name takes a round trip, so one that needs no care goes into the script.
static void install_dir_put(struct buf *script, const char *dir, struct buf *input)
{
	const char *prefix = *dir == '-' ? "./" : "";
	bool plain = strlen(dir) <= PLAIN_DIR_MAX_BYTES;
	for (const char *at = dir; *at; at++)
		plain &= isascii(*at) && (isalnum(*at) || strchr("/._-+", *at));
	if (plain) {
		buf_format(script, "s_p=%s%s; ", prefix, dir);
	} else {
		buf_put_text(script, "IFS= read -r s_p; ");
		buf_format(input, "%s%s\n", prefix, dir);
	}
}

char *bootstrap_script(const struct agent_images *images, const char *install_dir,
		       const char *service, struct buf *input)
{
	struct buf script = { 0 };
	buf_format(&script, "s_a=\"%s\"; ", service);
	install_dir_put(&script, install_dir ? install_dir : "", input);
	buf_put_text(&script, script_head);
	VEC_EACH(image, images) {
		SCOPED(str_vec_deinit) struct str_vec machines = { 0 };
		struct digest digest = digest_of(image->start, agent_image_bytes(image));
		str_vec_split(&machines,
			      image->arch ? arch_by_name(image->arch)->uname_pattern : "*", "|");
		VEC_EACH(machine, &machines)
			buf_format(&script, "%sLinux?%s", machine == machines.at ? "" : "|",
				   *machine);
		buf_format(&script, ") s_i=%td s_h=%s s_n=%zu;; ", image - images->at,
			   digest_text(&digest).text, agent_image_bytes(image));
	}
	buf_put_text(&script, script_tail);
	return buf_take_text(&script);
}

enum bootstrap_event bootstrap_next(struct buf *in, char **detail)
{
	static const struct {
		const char *marker;
		enum bootstrap_event event;
	} markers[] = {
		{ "@sonde started", BOOTSTRAP_STARTED },
		{ "@sonde lacks ", BOOTSTRAP_LACKS },
		{ "@sonde send ", BOOTSTRAP_SEND },
		{ "@sonde heard ", BOOTSTRAP_HEARD },
		{ "@sonde unusable ", BOOTSTRAP_UNUSABLE },
		{ "@sonde unsupported ", BOOTSTRAP_UNSUPPORTED },
		{ "@sonde no-folder", BOOTSTRAP_NO_FOLDER },
		{ "@sonde broken ", BOOTSTRAP_BROKEN },
		{ LINK_SUDO_REFUSED, BOOTSTRAP_NO_SUDO },
		{ LINK_READY, BOOTSTRAP_READY },
		{ LINK_NEXT, BOOTSTRAP_NEXT },
	};
	const uint8_t *end = in->len ? memchr(in->at, '\n', in->len) : NULL;
	*detail = NULL;
	if (!end && in->len < LINE_MAX_BYTES)
		return BOOTSTRAP_NEED_MORE;
	size_t len = end ? (size_t)(end - in->at) : in->len;
	SCOPED_FREE char *line = str_from(in->at, len);
	buf_consume(in, len + (end != NULL));
	ARRAY_EACH(entry, markers) {
		if (str_starts(line, entry->marker)) {
			*detail = str_dup(line + strlen(entry->marker));
			return entry->event;
		}
	}
	*detail = MEM_TAKE(line);
	return BOOTSTRAP_NOISE;
}
