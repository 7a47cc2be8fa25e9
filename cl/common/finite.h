/* How an overflow in fp16 reaches the caller.
 *
 * An infinity need not stand for a large value of that sign: it may have arisen in a transform, or
 * before a small factor. So no operation but a mask may make a number of it, as ReLU, a maximum or
 * a softmax would. It travels to the outputs, and the kernel that writes it there raises the alarm.
 */
#ifndef WF_FINITE_H
#define WF_FINITE_H

#include "common/alarm.h"
#include "common/dialect.h"

/* In fp16, NaN for an infinity. It takes vectors too. */
#if HALF
#define wf_finite_or_nan(x) ((x)*0.0f + (x))
#else
#define wf_finite_or_nan(x) (x)
#endif

/* From 0, it stays 0 as long as the values are finite. That is one instruction for each. */
#define wf_witness(so_far, value) ((value)*0.0f + (so_far))

/* Parameters of each kernel that writes outputs. The buffer is null if nobody listens. */
#define ALARM_PARAMETERS WF_GLOBAL uint *alarm, wf_u64 alarm_offset

#define wf_alarm_unless_finite(value) wf_sound_alarm(alarm, alarm_offset, value)

/* Work-items that do this at once all store the same word. */
WF_FN void wf_sound_alarm(ALARM_PARAMETERS, float value) {
    if (alarm && (wf_bits_of_float(value) & 0x7f800000) == 0x7f800000)
        alarm[alarm_offset / 4] = ALARM_RAISED;
}

#endif
