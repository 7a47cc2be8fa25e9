/* A window that moves over a board, for convolution and pooling. Rows count the points of the
 * result through the whole batch.
 *
 * Defines: TAPS_DOWN and TAPS_ACROSS, its size; STEP_DOWN and STEP_ACROSS, its strides; PAD_TOP and
 * PAD_LEFT; POINTWISE, 1 if each row reads the same row of the source and no other. A dilated
 * window also has GAP_DOWN and GAP_ACROSS, the points between its taps. */
#ifndef WF_WINDOW_H
#define WF_WINDOW_H

#include "common/dialect.h"

#ifndef GAP_DOWN
#define GAP_DOWN 0
#define GAP_ACROSS 0
#endif

#define TAPS (TAPS_DOWN * TAPS_ACROSS)
#define FAR_OFF (-0x10000)

/* The height and width are the source's. */
#define WINDOW_PARAMETERS uint height, uint width, uint y_width, uint rows_per_position, uint batch

/* Where a row's window starts: on the board, and among the rows of the source. */
typedef struct {
    int down, across;
    uint row;
} wf_place;

/* Rows past the end lie far off the board. */
WF_FN wf_place wf_place_of(uint row, WINDOW_PARAMETERS) {
    wf_place place = {0, 0, row};
    if (!POINTWISE) {
        uint point = row % rows_per_position;
        place.down = (int)(point / y_width * STEP_DOWN) - PAD_TOP;
        place.across = (int)(point % y_width * STEP_ACROSS) - PAD_LEFT;
        place.row = (row / rows_per_position * height + place.down) * width + place.across;
    }
    if (row >= batch * rows_per_position)
        place.down = FAR_OFF;
    return place;
}

WF_FN bool wf_on_board(wf_place place, uint tap, uint height, uint width) {
    return (uint)(place.down + tap / TAPS_ACROSS * (1 + GAP_DOWN)) < height &&
           (uint)(place.across + tap % TAPS_ACROSS * (1 + GAP_ACROSS)) < width;
}

WF_FN uint wf_source_row(wf_place place, uint tap, uint width) {
    return place.row + tap / TAPS_ACROSS * (1 + GAP_DOWN) * width +
           tap % TAPS_ACROSS * (1 + GAP_ACROSS);
}

#endif
