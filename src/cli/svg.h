/* A chart of speed against batch size. */
#ifndef WF_CLI_SVG_H
#define WF_CLI_SVG_H

#include <stdio.h>

#include "timing.h"

/* `rows` may be in any order; there is at least one. Write errors stay in the stream. */
bool svg_plot_speed(FILE *out, const session *s, const timing *rows, size_t count);

#endif
