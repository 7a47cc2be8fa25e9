/* The ways in which pack.cl lays out weights. Both C and the kernel include this file.
 * The source `a` is [outputs][inputs][taps] in fp32. */
#ifndef WF_PACK_LAYOUT_H
#define WF_PACK_LAYOUT_H

#define PACK_MATRIX 0      /* [out_stride][taps][in_stride] */
#define PACK_WINOGRAD 1    /* F(4x4,3x3): [36][out_stride][in_stride] */
#define PACK_WINOGRAD_T 2  /* F(4x4,3x3): [36][in_stride][out_stride] */
#define PACK_LINES 3       /* the weights of lines.h */
#define PACK_SQUEEZE 4     /* b * a for wf_squeeze, where b is [taps][outputs] and a has 9 taps */
#define PACK_PLAIN_LINES 5 /* PACK_LINES for one tap, repeated for each of four slots */
#define PACK_PANELS 6      /* [out_stride / PACK_PANEL][taps][in_stride][PACK_PANEL] */
#define PACK_WINOGRAD_PANELS 7 /* F(4x4,3x3): 36 of those, of one tap */
#define PACK_MATRIX_T 8        /* [taps][in_stride][out_stride] */
#define PACK_WORDS 9           /* PACK_LINES, for weights that are not staged */
#define PACK_PLAIN_WORDS 10    /* PACK_PLAIN_LINES likewise */

#define PACK_PANEL 16

#endif
