#include "svg.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One chart, and the edges of the plotting area within it. */
enum {
    WIDTH = 760,
    HEIGHT = 440,
    LEFT = 80,
    RIGHT = WIDTH - 40,
    TOP = 96,
    BOTTOM = HEIGHT - 56,
    LABEL_SPACING = 44,
    LETTER_WIDTH = 7,
    LINE_HEIGHT = 15
};

static const char *const colours[CHART_SERIES] = {"#1f6feb", "#d9822b", "#1a7f37", "#cf222e",
                                                  "#8250df", "#57606a", "#1b9aaa", "#bf3989"};

typedef struct canvas {
    FILE *out;
    const chart *chart;
    const chart_point *first, *last;
    bool log_x;
    double bottom_y, top_y;
    double tick_y; /* on a linear scale */
} canvas;

static int by_x(const void *left, const void *right) {
    double a = ((const chart_point *)left)->x, b = ((const chart_point *)right)->x;
    return (a > b) - (a < b);
}

/* The first of 1, 2 and 5 times a power of ten that is at least `least`. */
static double round_step(double least) {
    double power = pow(10, floor(log10(least)));
    double factor = least / power;
    return power * (factor <= 1 ? 1 : factor <= 2 ? 2 : factor <= 5 ? 5 : 10);
}

static void choose_axes(canvas *c) {
    double lowest = INFINITY, highest = 1e-9;
    for (const chart_point *point = c->first; point <= c->last; point++) {
        for (size_t series = 0; series < c->chart->series_count; series++) {
            lowest = fmin(lowest, (c->chart->bands ? point->low : point->y)[series]);
            highest = fmax(highest, (c->chart->bands ? point->high : point->y)[series]);
        }
    }
    if (c->chart->log_y) {
        c->bottom_y =
            round_step(fmin(lowest, highest) / 2.5); /* steps are at most that far apart */
        c->top_y = round_step(highest * 1.01);
    } else {
        c->tick_y = round_step(highest / 6);
        c->top_y = c->tick_y * ceil(highest / c->tick_y);
    }
    /* Sizes that grow by factors have their middle far below the halfway point. */
    double middle = c->first[c->chart->point_count / 2].x;
    c->log_x = 3 * (middle - c->first->x) < c->last->x - c->first->x;
}

static double x_of(const canvas *c, double x) {
    double first = c->first->x, last = c->last->x;
    double share = first == last ? 0.5
                   : c->log_x    ? log(x / first) / log(last / first)
                                 : (x - first) / (last - first);
    return LEFT + share * (RIGHT - LEFT);
}

static double y_of(const canvas *c, double y) {
    double share =
        c->chart->log_y ? log(y / c->bottom_y) / log(c->top_y / c->bottom_y) : y / c->top_y;
    return BOTTOM - share * (BOTTOM - TOP);
}

/* A path need not be UTF-8, so all but printable ASCII becomes a question mark. */
static void put_text(FILE *out, double x, double y, const char *attributes, const char *text) {
    fprintf(out, "<text x='%.1f' y='%.1f' %s>", x, y, attributes);
    for (; *text; text++) {
        if (strchr("<>&", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text >= ' ' && *text <= '~' ? *text : '?', out);
    }
    fputs("</text>\n", out);
}

static void draw_grid_line(const canvas *c, double value, const char *colour) {
    double y = y_of(c, value);
    fprintf(c->out, "<path d='M%d %.1fH%d' stroke='%s'/>\n", LEFT, y, RIGHT, colour);
    char label[32];
    if (value >= 1e6)
        snprintf(label, sizeof label, "%gM", value / 1e6);
    else if (value >= 1e3)
        snprintf(label, sizeof label, "%gk", value / 1e3);
    else
        snprintf(label, sizeof label, "%g", value);
    put_text(c->out, LEFT - 10, y + 4, "text-anchor='end'", label);
}

static void draw_y_axis(const canvas *c) {
    double value = c->bottom_y, last_y = INFINITY;
    while (value < 1.01 * c->top_y) {
        if (last_y - y_of(c, value) >= LINE_HEIGHT) {
            draw_grid_line(c, value, value > c->bottom_y ? "#e1e4e8" : "#57606a");
            last_y = y_of(c, value);
        }
        value = c->chart->log_y ? round_step(1.5 * value) : value + c->tick_y;
    }
}

static void draw_x_axis(const canvas *c) {
    double last_x = -LABEL_SPACING;
    for (const chart_point *point = c->first; point <= c->last; point++) {
        double x = x_of(c, point->x);
        if (x - last_x < LABEL_SPACING)
            continue;
        last_x = x;
        fprintf(c->out, "<path d='M%.1f %dv5' stroke='#57606a'/>\n", x, BOTTOM);
        put_text(c->out, x, BOTTOM + 20, "text-anchor='middle'", point->label.text);
    }
    char title[64];
    snprintf(title, sizeof title, "%s%s", c->chart->x_title, c->log_x ? " (log scale)" : "");
    put_text(c->out, (LEFT + RIGHT) / 2.0, BOTTOM + 42, "text-anchor='middle'", title);
}

static void put_corner(const canvas *c, double x, double y) {
    if (!isnan(y))
        fprintf(c->out, "%.1f,%.1f ", x_of(c, x), y_of(c, y));
}

static void draw_band(const canvas *c, size_t series) {
    fprintf(c->out, "<polygon fill='%s' fill-opacity='0.13' points='", colours[series]);
    for (const chart_point *point = c->first; point <= c->last; point++)
        put_corner(c, point->x, point->high[series]);
    for (size_t i = c->chart->point_count; i-- > 0;)
        put_corner(c, c->first[i].x, c->first[i].low[series]);
    fputs("'/>\n", c->out);
}

static void draw_series(const canvas *c, size_t series) {
    fprintf(c->out, "<polyline fill='none' stroke='%s' stroke-width='2' points='", colours[series]);
    for (const chart_point *point = c->first; point <= c->last; point++)
        put_corner(c, point->x, point->y[series]);
    fputs("'/>\n", c->out);
    for (const chart_point *point = c->first; point <= c->last; point++)
        if (!isnan(point->y[series]))
            fprintf(c->out, "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>\n", x_of(c, point->x),
                    y_of(c, point->y[series]), colours[series]);
}

static void draw_legend(const canvas *c) {
    int x = LEFT;
    for (size_t series = 0; series < c->chart->series_count; series++) {
        const char *legend = c->chart->legends[series].text;
        fprintf(c->out, "<path d='M%d 70h20' stroke='%s' stroke-width='3'/>\n", x, colours[series]);
        put_text(c->out, x + 26, 74, "", legend);
        x += 52 + LETTER_WIDTH * (int)strlen(legend);
    }
}

static void draw_chart(FILE *out, const chart *one) {
    qsort(one->points, one->point_count, sizeof *one->points, by_x);
    canvas c = {out, one, one->points, .last = one->points + one->point_count - 1};
    choose_axes(&c);
    put_text(out, LEFT, 28, "font-size='17' font-weight='bold'", one->title);
    put_text(out, LEFT, 48, "fill='#57606a'", one->subtitle);
    draw_y_axis(&c);
    draw_x_axis(&c);
    draw_legend(&c);
    for (size_t series = 0; one->bands && series < one->series_count; series++)
        draw_band(&c, series);
    for (size_t series = one->series_count; series-- > 0;)
        draw_series(&c, series);
}

void svg_draw(FILE *out, const chart *charts, size_t count) {
    fprintf(out,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu' viewBox='0 0 %d %zu' "
            "font-family='sans-serif' font-size='13' fill='#24292f'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            WIDTH, count * HEIGHT, WIDTH, count * HEIGHT);
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "<g transform='translate(0 %zu)'>\n", i * HEIGHT);
        draw_chart(out, &charts[i]);
        fputs("</g>\n", out);
    }
    fputs("</svg>\n", out);
}
