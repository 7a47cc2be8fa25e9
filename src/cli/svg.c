#include "svg.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

/* The picture, and the edges of the plotting area within it. */
enum {
    WIDTH = 760,
    HEIGHT = 440,
    LEFT = 80,
    RIGHT = WIDTH - 40,
    TOP = 96,
    BOTTOM = HEIGHT - 56,
    LABEL_SPACING = 44
};

typedef struct chart {
    FILE *out;
    const timing *rows; /* by batch size */
    size_t count;
    bool logarithmic; /* the batch axis */
    double tick_rate;
    int ticks;
} chart;

typedef double (*rate_fn)(const timing *row);

static double pipelined_rate(const timing *row) {
    return row->positions_per_s;
}

static double serial_rate(const timing *row) {
    return row->batch / row->latency_us * 1e6;
}

static int by_batch(const void *left, const void *right) {
    uint32_t a = ((const timing *)left)->batch, b = ((const timing *)right)->batch;
    return (a > b) - (a < b);
}

/* The first of 1, 2 and 5 times a power of ten that is at least `least`. */
static double round_step(double least) {
    double power = pow(10, floor(log10(least)));
    double factor = least / power;
    return power * (factor <= 1 ? 1 : factor <= 2 ? 2 : factor <= 5 ? 5 : 10);
}

static void choose_axes(chart *c) {
    double fastest = 0;
    for (size_t i = 0; i < c->count; i++)
        fastest = fmax(fastest, fmax(pipelined_rate(&c->rows[i]), serial_rate(&c->rows[i])));
    c->tick_rate = round_step(fastest / 6);
    c->ticks = (int)ceil(fastest / c->tick_rate);
    /* Sizes that grow by factors have their middle far below the halfway point. */
    uint32_t first = c->rows[0].batch, last = c->rows[c->count - 1].batch;
    c->logarithmic = 3 * (c->rows[c->count / 2].batch - first) < last - first;
}

static double x_of(const chart *c, double batch) {
    double first = c->rows[0].batch, last = c->rows[c->count - 1].batch;
    double share = first == last    ? 0.5
                   : c->logarithmic ? log(batch / first) / log(last / first)
                                    : (batch - first) / (last - first);
    return LEFT + share * (RIGHT - LEFT);
}

static double y_of(const chart *c, double rate) {
    return BOTTOM - rate / (c->tick_rate * c->ticks) * (BOTTOM - TOP);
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

static void draw_titles(FILE *out, const session *s) {
    const wf_device_info *device = wf_device_get_info(s->device);
    const char *slash = strrchr(s->name, '/');
    char text[256];
    snprintf(text, sizeof text, "%s: positions per second", slash ? slash + 1 : s->name);
    put_text(out, LEFT, 28, "font-size='17' font-weight='bold'", text);
    snprintf(text, sizeof text, "%s (%s), %s", device->name, device->id,
             precision_names[s->params.precision]);
    put_text(out, LEFT, 48, "fill='#57606a'", text);
}

static void draw_rate_axis(const chart *c) {
    for (int tick = 0; tick <= c->ticks; tick++) {
        double rate = tick * c->tick_rate, y = y_of(c, rate);
        fprintf(c->out, "<path d='M%d %.1fH%d' stroke='%s'/>\n", LEFT, y, RIGHT,
                tick ? "#e1e4e8" : "#57606a");
        char label[32];
        if (rate >= 1e6)
            snprintf(label, sizeof label, "%gM", rate / 1e6);
        else if (rate >= 1e3)
            snprintf(label, sizeof label, "%gk", rate / 1e3);
        else
            snprintf(label, sizeof label, "%g", rate);
        put_text(c->out, LEFT - 10, y + 4, "text-anchor='end'", label);
    }
}

static void draw_batch_axis(const chart *c) {
    double last_x = -LABEL_SPACING;
    for (size_t i = 0; i < c->count; i++) {
        double x = x_of(c, c->rows[i].batch);
        if (x - last_x < LABEL_SPACING)
            continue;
        last_x = x;
        char label[16];
        snprintf(label, sizeof label, "%u", c->rows[i].batch);
        fprintf(c->out, "<path d='M%.1f %dv5' stroke='#57606a'/>\n", x, BOTTOM);
        put_text(c->out, x, BOTTOM + 20, "text-anchor='middle'", label);
    }
    put_text(c->out, (LEFT + RIGHT) / 2.0, BOTTOM + 42, "text-anchor='middle'",
             c->logarithmic ? "batch size (log scale)" : "batch size");
}

static void draw_series(const chart *c, rate_fn rate, const char *colour, int legend_x,
                        const char *legend) {
    fprintf(c->out, "<polyline fill='none' stroke='%s' stroke-width='2' points='", colour);
    for (const timing *row = c->rows; row < c->rows + c->count; row++)
        fprintf(c->out, "%.1f,%.1f ", x_of(c, row->batch), y_of(c, rate(row)));
    fputs("'/>\n", c->out);
    for (const timing *row = c->rows; row < c->rows + c->count; row++)
        fprintf(c->out, "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>\n", x_of(c, row->batch),
                y_of(c, rate(row)), colour);
    fprintf(c->out, "<path d='M%d 70h20' stroke='%s' stroke-width='3'/>\n", legend_x, colour);
    put_text(c->out, legend_x + 26, 74, "", legend);
}

bool svg_plot_speed(FILE *out, const session *s, const timing *rows, size_t count) {
    timing *sorted = allocate(count, sizeof *sorted);
    if (!sorted)
        return false;
    memcpy(sorted, rows, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, by_batch);
    chart c = {.out = out, .rows = sorted, .count = count};
    choose_axes(&c);

    fprintf(out,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='13' fill='#24292f'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            WIDTH, HEIGHT, WIDTH, HEIGHT);
    draw_titles(out, s);
    draw_rate_axis(&c);
    draw_batch_axis(&c);
    char legend[48];
    snprintf(legend, sizeof legend, "all slots in flight (%u)", s->slot_count);
    draw_series(&c, serial_rate, "#d9822b", LEFT + 200, "one batch in flight");
    draw_series(&c, pipelined_rate, "#1f6feb", LEFT, legend);
    fputs("</svg>\n", out);
    free(sorted);
    return true;
}
