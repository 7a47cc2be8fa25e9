#include "transfer_text.h"

#include "commands/devices.h"
#include "setup.h"

const char *const direction_titles[DIRECTIONS] = {"Host to device", "Device to host"};

typedef struct phrase {
    char text[64];
} phrase;

/* "9.50 times as fast" or "1.20 times as slow". */
static phrase times_as_fast(double speedup) {
    phrase out;
    snprintf(out.text, sizeof out.text, "%.2f times as %s", speedup > 1 ? speedup : 1 / speedup,
             speedup > 1 ? "fast" : "slow");
    return out;
}

static phrase judged(double speedup, bool within_noise) {
    return within_noise ? (phrase){"within noise"} : times_as_fast(speedup);
}

static phrase transfers_to_repay(const contest *c) {
    phrase out = {"-"};
    if (c->repaid_after > 0)
        snprintf(out.text, sizeof out.text, "%.0f transfer%s", c->repaid_after,
                 c->repaid_after > 1 ? "s" : "");
    return out;
}

static phrase with_range(spread value, int decimals) {
    phrase out;
    snprintf(out.text, sizeof out.text, "%8.*f (%.*f..%.*f)", decimals, value.middle, decimals,
             value.low, decimals, value.high);
    return out;
}

static void print_refusal(const survey_cell *cell) {
    printf(" %s: %s\n", survey_cell_failed(cell) ? "FAILED" : "skipped", cell->refusal.message);
}

static void print_verdict(double speedup, bool within_noise) {
    if (within_noise)
        fputs("noise hides any difference between pinned and pageable memory", stdout);
    else
        printf("pinned memory is %s as pageable", times_as_fast(speedup).text);
}

/* For the largest size that both modes could move. */
static void print_answer(const survey *s, uint32_t direction) {
    uint32_t size = s->size_count - 1;
    while (size > 0 && survey_contest(s, direction, size).missing)
        size--;
    contest c = survey_contest(s, direction, size);
    if (c.missing) {
        printf("%s: pinned and pageable memory cannot be compared.\n", direction_titles[direction]);
        return;
    }
    printf("%s, %s: ", direction_titles[direction], survey_size_name(size).text);
    print_verdict(c.speedup, c.within_noise);
    if (c.repaid_after > 0)
        printf(", and is ahead after %s", transfers_to_repay(&c).text);
    puts(".");
}

static void print_net_answer(const survey *s, const net_survey *net) {
    uint32_t pageable = survey_index(s, WF_TRANSFER_PAGEABLE);
    uint32_t pinned = survey_index(s, WF_TRANSFER_PINNED);
    if (net->skipped[pageable] || net->skipped[pinned])
        return;
    printf("This network, batch %u: ", net->params.max_batch);
    print_verdict(net->rates[pinned].middle / net->rates[pageable].middle,
                  spreads_overlap(net->rates[pinned], net->rates[pageable]));
    puts(".");
}

static void print_net_table(const survey *s, const net_survey *net) {
    uint32_t pageable = survey_index(s, WF_TRANSFER_PAGEABLE);
    printf("\n%-10s  %-32s %s\n", "mode", "positions/s (lowest..highest)", "against pageable");
    for (uint32_t mode = 0; mode < s->mode_count; mode++) {
        spread rate = net->rates[mode], base = net->rates[pageable];
        printf("%-10s", wf_transfer_name(s->modes[mode]));
        if (net->skipped[mode])
            printf("  skipped: %s\n", net->skipped[mode]);
        else if (mode == pageable || net->skipped[pageable])
            printf("  %s\n", with_range(rate, 0).text);
        else
            printf("  %-32s %s\n", with_range(rate, 0).text,
                   judged(rate.middle / base.middle, spreads_overlap(rate, base)).text);
    }
}

/* Every other size, counting down from the largest. */
static void print_short_table(const survey *s, uint32_t direction) {
    printf("\n%s\n%7s  %-24s %-24s %-20s %s\n", direction_titles[direction], "size",
           "pageable GB/s (p10..p90)", "  pinned GB/s (p10..p90)", "pinned is", "ahead after");
    for (uint32_t size = (s->size_count - 1) % 2; size < s->size_count; size += 2) {
        contest c = survey_contest(s, direction, size);
        printf("%7s ", survey_size_name(size).text);
        if (c.missing) {
            printf(" %8s", c.missing == c.pinned ? "pinned" : "pageable");
            print_refusal(c.missing);
            continue;
        }
        printf(" %-24s %-24s %-20s %s\n", with_range(survey_rate(c.pageable, size), 2).text,
               with_range(survey_rate(c.pinned, size), 2).text,
               judged(c.speedup, c.within_noise).text, transfers_to_repay(&c).text);
    }
}

static void print_full_row(const survey *s, uint32_t direction, uint32_t size, uint32_t mode) {
    const survey_cell *cell = &s->cells[direction][size][mode];
    const wf_transfer_cost *cost = &cell->cost;
    printf("%7s  %-10s", mode ? "" : survey_size_name(size).text, wf_transfer_name(s->modes[mode]));
    if (cell->refusal.status != WF_OK)
        print_refusal(cell);
    else
        printf(" %11.1f %11.1f %11.1f %11.1f %9.2f %12.1f %9.2f\n", cost->first_seconds * 1e6,
               cost->round_seconds * 1e6, cost->p10_seconds * 1e6, cost->p90_seconds * 1e6,
               survey_rate(cell, size).middle, cost->transfer_seconds * 1e6,
               (double)survey_bytes(size) / cost->transfer_seconds / 1e9);
}

static void print_full_tables(const survey *s) {
    puts("\nfirst     making the buffers, and the first round\n"
         "round     in steady state: a transfer, and a kernel that uses all its bytes\n"
         "transfer  the same without the kernel; a mode that copies nothing takes almost no time");
    for (uint32_t direction = 0; direction < DIRECTIONS; direction++) {
        printf("\n%s\n%7s  %-10s %11s %11s %11s %11s %9s %12s %9s\n", direction_titles[direction],
               "size", "mode", "first_us", "round_us", "p10_us", "p90_us", "GB/s", "transfer_us",
               "GB/s");
        for (uint32_t size = 0; size < s->size_count; size++)
            for (uint32_t mode = 0; mode < s->mode_count; mode++)
                print_full_row(s, direction, size, mode);
    }
}

void transfers_print(const session *opened, const survey *s, const net_survey *net, bool full) {
    if (net)
        print_net_answer(s, net);
    for (uint32_t direction = 0; direction < DIRECTIONS; direction++)
        print_answer(s, direction);
    printf("%s\n\n", survey_advise(s).text);
    if (net) {
        setup_print(opened, &net->params);
        print_net_table(s, net);
    } else {
        device_print_heading(s->device);
    }
    for (uint32_t direction = 0; direction < DIRECTIONS; direction++)
        print_short_table(s, direction);
    puts(
        "\nRates include a kernel that uses every byte. Where there is a rate, the bytes arrived "
        "intact.\n"
        "'Within noise': the two ranges overlap. 'Ahead after': pinning has repaid its first use.");
    if (full)
        print_full_tables(s);
    else
        printf("--full lists all %u modes at every size.\n", s->mode_count);
}
