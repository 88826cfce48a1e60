// The colours of frames: a hue for each module, and a shade of it for each function.
#pragma once

#include "host/profile/profile.h"

#define COLOUR_OF_GROUP 0xd3d8e0 // for what is no function, such as a process or the total

// A colour for each of the profile's functions, as 0xRRGGBB. The caller frees them.
uint32_t *palette_make(const struct profile *profile);
