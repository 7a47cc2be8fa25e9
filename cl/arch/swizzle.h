/* Operands as ldmatrix and wgmma read them with the 32-byte swizzle: lines of 16 halves, whose two
 * halves change places in lines 4 to 7 of every 8. Both C and the kernels include this file. */
#ifndef WF_SWIZZLE_H
#define WF_SWIZZLE_H

#define LINE_BYTES 32
#define TAP_BYTES (64 * LINE_BYTES) /* the left operand of one wgmma */

/* Where byte `at` of a line lies, counted from the start of line 0. */
#define wf_swizzle(line, at) ((line)*LINE_BYTES + ((at) ^ ((line)&4) * 4))

#endif
