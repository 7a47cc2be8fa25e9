/* Line charts in SVG. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum {
    CHART_SERIES = 8
};

typedef struct chart_label {
    char text[32];
} chart_label;

typedef struct chart_point {
    double x; /* above zero */
    chart_label label;
    double y[CHART_SERIES];                       /* NaN leaves the point out of that series */
    double low[CHART_SERIES], high[CHART_SERIES]; /* the spread of y, if the chart has bands */
} chart_point;

typedef struct chart {
    char title[256], subtitle[256];
    const char *x_title;
    bool log_y; /* all values are above zero then */
    bool bands;
    chart_label legends[CHART_SERIES];
    size_t series_count;
    chart_point *points; /* at least one; drawing sorts them */
    size_t point_count;
} chart;

/* Draws the charts one above the other. Write errors stay in the stream. */
void svg_draw(FILE *out, const chart *charts, size_t count);
