#include "host/fleet/prompts.h"

#include <sys/ioctl.h>
#include <termios.h>

#include "sonde/clock.h"
#include "sonde/io.h"

#define QUESTION_QUIET_NS (50 * NS_PER_MS)
#define NOTICE_QUIET_NS (2 * NS_PER_S)
#define SHOWN_MAX_BYTES (8 * KIB)

static void answer_release(char **answer)
{
	if (*answer)
		explicit_bzero(*answer, strlen(*answer));
	free(*answer);
}

void known_answers_deinit(struct known_answers *known)
{
	for (size_t i = 0; i < known->len; i++) {
		free(known->at[i].question);
		answer_release(&known->at[i].answer);
	}
	VEC_FREE(known);
}

bool booth_open(struct booth *booth)
{
	*booth = (struct booth){ .fd = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK) };
	return booth->fd >= 0 && grantpt(booth->fd) == 0 && unlockpt(booth->fd) == 0;
}

void booth_close(struct booth *booth)
{
	fd_release(&booth->fd);
	buf_deinit(&booth->shown);
}

// Both sides stay open for as long as the process lives, or the terminal would hang up.
void booth_enter(const struct booth *booth)
{
	const char *name = ptsname(booth->fd);
	if (name)
		ioctl(open(name, O_RDWR | O_CLOEXEC), TIOCSCTTY, 0);
}

void booth_listen(struct booth *booth)
{
	char text[1024];
	ssize_t got = read(booth->fd, text, sizeof(text));
	for (ssize_t i = 0; i < got; i++) {
		if (!booth->echoes && text[i] != '\r' && booth->shown.len < SHOWN_MAX_BYTES)
			buf_put(&booth->shown, &text[i], 1);
		booth->echoes &= text[i] != '\n';
		booth->shown_ns = clock_now_ns();
	}
}

// A password is for one machine, and a server's own questions are never answered twice.
static bool has_one_answer(const char *question, bool secret)
{
	return secret ? str_starts(question, "Enter passphrase for key ")
		      : strstr(question, "SHA256:") && strstr(question, "continue connecting");
}

// The newest, from 1; or 0.
static size_t answer_find(const struct known_answers *known, const char *question)
{
	size_t place = known->len;
	while (place && !str_eq(known->at[place - 1].question, question))
		place--;
	return place;
}

static char *answer_get(struct booth *booth, const char *label, struct known_answers *known,
			struct console *console)
{
	struct termios mode = { 0 };
	tcgetattr(booth->fd, &mode);
	bool secret = !(mode.c_lflag & ECHO);
	const char *question = buf_text(&booth->shown);
	size_t place = answer_find(known, question);
	// Who asks the same again was not content with the answer.
	if (place && (place != booth->last_answer || known->at[place - 1].confirmed)) {
		booth->last_answer = place;
		return str_dup(known->at[place - 1].answer);
	}
	SCOPED_FREE char *labelled = str_format("%s: %s", label, question);
	char *answer = console->ask(console, labelled, secret);
	if (answer && has_one_answer(question, secret)) {
		bool confirmed = place && str_eq(known->at[place - 1].answer, answer);
		booth->last_answer =
			1 + VEC_PUSH(known, { str_dup(question), str_dup(answer), confirmed });
	}
	return answer;
}

bool booth_serve(struct booth *booth, const char *label, struct known_answers *known,
		 struct console *console)
{
	if (!booth->shown.len)
		return false;
	bool asks = VEC_LAST(&booth->shown) != '\n';
	booth_listen(booth);
	if (clock_now_ns() - booth->shown_ns < (asks ? QUESTION_QUIET_NS : NOTICE_QUIET_NS))
		return false;
	if (asks) {
		SCOPED(answer_release) char *answer = answer_get(booth, label, known, console);
		dprintf(booth->fd, "%s\n", answer ? answer : "");
		booth->echoes = true;
	} else {
		SCOPED(str_vec_deinit) struct str_vec lines = { 0 };
		str_vec_split(&lines, buf_text(&booth->shown), "\n");
		for (size_t i = 0; i < lines.len; i++)
			console_note(console, "%s: %s", label, lines.at[i]);
	}
	booth->shown.len = 0;
	return true;
}
