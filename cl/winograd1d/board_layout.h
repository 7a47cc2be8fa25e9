/* What the planner and board.cl agree on. Both C and the kernel include this file. */
#ifndef WF_BOARD_LAYOUT_H
#define WF_BOARD_LAYOUT_H

#define BOARD_SCALE_BIAS 1 /* the constants have a scale and a second bias */
#define BOARD_GATE 2       /* the vector has gates before its shifts */

#define BOARD_MAX_BLOCKS 16

/* Columns before the first and after the last, for `tiles` to a row. */
#define wf_board_margin(tiles) (((tiles) + 7) / 8 * 8)

/* Columns that a tensor of `rows` has room for. The last group may reach past the rows. */
#define wf_board_columns(rows, tiles)                                                              \
    ((((rows) * (tiles) + 7) / 8 + BOARD_MAX_BLOCKS) * 8 + 2 * wf_board_margin(tiles))

#endif
