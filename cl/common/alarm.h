/* What the runtime and finite.h agree on. Both C and the kernels include this file. */
#ifndef WF_ALARM_H
#define WF_ALARM_H

/* The alarm is the word after a batch's outputs. This NaN is unlike what earlier batches leave. */
#define ALARM_RAISED 0xffa1a124u
#define ALARM_BYTES 4

#endif
