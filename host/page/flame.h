// Draws a flame graph as SVG. The picture has no script, so it shows wherever an image does. It
// hangs from its root: a few deep stacks would otherwise fill the first screen with nothing.
#pragma once

#include "sonde/vec.h"

struct flame_frame {
	char *name, *note; // owned, and not yet safe to print; the note ends the frame's tooltip
	uint32_t parent;   // an earlier frame; frame 0 is the root
	uint32_t colour;   // 0xRRGGBB, light enough for dark text
	uint64_t total;	   // no less than the sum of its children's
};

// Children stand from left to right in the order of this list.
VEC_DECLARE(flame, struct flame_frame);

void flame_deinit(struct flame *flame);

// From blue at -1, through grey at 0, to red at 1.
uint32_t flame_colour_of_change(double change);

// The heading and the line below it are cut to the picture's width. The description, which may be
// empty, is not drawn, and stays whole. All may be any bytes.
void flame_print(const struct flame *flame, const char *heading, const char *subheading,
		 const char *description, FILE *file);
