/* The orders in which ldmatrix and wgmma read operands. Both C and the kernels include this file.
 */
#ifndef WF_SWIZZLE_H
#define WF_SWIZZLE_H

/* The 32-byte swizzle: lines of 16 halves, whose two halves change places in lines 4 to 7 of 8. */
#define LINE_BYTES 32
#define TAP_BYTES (64 * LINE_BYTES) /* the left operand of one wgmma */

/* Where byte `at` of a line lies, counted from the start of line 0. */
#define wf_swizzle(line, at) ((line)*LINE_BYTES + ((at) ^ ((line)&4) * 4))

/* For warpgroup.h: where a channel lies among the instructions' columns or depths. It is its own
 * inverse: within 32, the lane's number and the pair's change places. */
#define wf_run_order(c) (((c) & ~30u) | ((c) >> 2 & 6) | ((c)&6) << 2)
#define CORE_BYTES 128

#endif
