#include "host/page/flame.h"

#include <math.h>

#include "host/base/text.h"
#include "host/page/markup.h"

// In pixels.
#define WIDTH 1200
#define MARGIN 12
#define HEADER 58
#define ROW 17
#define CHARACTER 6.7
#define NARROWEST 0.5

// Deeper frames are left out: a picture taller than this is more than viewers draw.
#define MAX_DEPTH 1500

#define NEUTRAL 0xdcdcdc
#define MORE 0xf0605a
#define LESS 0x5a9cf0

struct place {
	double left, width, next_child;
	uint32_t depth;
};

void flame_deinit(struct flame *flame)
{
	for (size_t i = 0; i < flame->len; i++) {
		free(flame->at[i].name);
		free(flame->at[i].note);
	}
	VEC_FREE(flame);
}

uint32_t flame_colour_of_change(double change)
{
	uint32_t extreme = change > 0 ? MORE : LESS;
	double weight = fmin(fabs(change), 1);
	uint32_t colour = 0;
	for (unsigned shift = 0; shift < 24; shift += 8)
		colour |= (uint32_t)lround((extreme >> shift & 0xff) * weight +
					   (NEUTRAL >> shift & 0xff) * (1 - weight))
			  << shift;
	return colour;
}

static bool is_drawn(const struct place *place)
{
	return place->width >= NARROWEST && place->depth < MAX_DEPTH;
}

// Gives the number of rows.
static uint32_t lay_out(const struct flame *flame, struct place *places)
{
	uint32_t rows = 0;
	for (size_t i = 0; i < flame->len && flame->at[0].total; i++) {
		struct place *parent = &places[flame->at[i].parent];
		double left = i ? parent->next_child : MARGIN;
		double width = (WIDTH - 2.0 * MARGIN) * (double)flame->at[i].total /
			       (double)flame->at[0].total;
		parent->next_child += width;
		places[i] = (struct place){ left, width, left, i ? parent->depth + 1 : 0 };
		if (is_drawn(&places[i]))
			rows = MAX(rows, places[i].depth + 1);
	}
	return rows;
}

static void put_fitted(struct buf *out, const char *text, double width)
{
	SCOPED_FREE char *safe = text_safe(text);
	SCOPED_BUF struct buf fitted = { 0 };
	text_put_fitted(&fitted, safe, (size_t)(width / CHARACTER));
	markup_put(out, buf_text(&fitted));
}

static void put_frame(struct buf *out, const struct flame_frame *frame, const struct place *place,
		      uint32_t top)
{
	buf_put_text(out, "<g><title>");
	markup_put(out, frame->name);
	if (frame->note) {
		buf_put_text(out, "\n");
		markup_put(out, frame->note);
	}
	buf_format(
		out,
		"</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"/>",
		place->left, top, place->width - (place->width > 2 ? 0.5 : 0), ROW - 1,
		frame->colour);
	if (place->width > 5 * CHARACTER) {
		buf_format(out, "<text x=\"%.2f\" y=\"%u\">", place->left + 3, top + 12);
		put_fitted(out, frame->name, place->width - 6);
		buf_put_text(out, "</text>");
	}
	buf_put_text(out, "</g>\n");
}

static void put_header(struct buf *out, const char *heading, const char *subheading,
		       uint32_t height)
{
	buf_format(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		"viewBox=\"0 0 %d %u\" font-family=\"DejaVu Sans Mono,Menlo,Consolas,monospace\" "
		"font-size=\"11\" fill=\"#1b1f27\">\n"
		"<style>g:hover rect{stroke:#1b1f27;stroke-width:.7}</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n"
		"<text x=\"%d\" y=\"26\" font-size=\"15\" font-weight=\"bold\">",
		WIDTH, height, WIDTH, height, MARGIN);
	put_fitted(out, heading, (WIDTH - 2.0 * MARGIN) * 11 / 15);
	buf_format(out, "</text>\n<text x=\"%d\" y=\"44\" fill=\"#5b6472\">", MARGIN);
	put_fitted(out, subheading, WIDTH - 2 * MARGIN);
	buf_put_text(out, "</text>\n");
}

void flame_print(const struct flame *flame, const char *heading, const char *subheading,
		 const char *description, FILE *file)
{
	SCOPED_FREE struct place *places = mem_zalloc(flame->len, sizeof(*places));
	SCOPED_BUF struct buf out = { 0 };
	put_header(&out, heading, subheading, HEADER + lay_out(flame, places) * ROW + MARGIN);
	if (*description) {
		buf_put_text(&out, "<desc>");
		markup_put(&out, description);
		buf_put_text(&out, "</desc>\n");
	}
	for (size_t i = 0; i < flame->len; i++)
		if (is_drawn(&places[i]))
			put_frame(&out, &flame->at[i], &places[i], HEADER + places[i].depth * ROW);
	buf_put_text(&out, "</svg>\n");
	fwrite(out.at, 1, out.len, file);
}
