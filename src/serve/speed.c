#include "serve/speed.h"

#include <math.h>

static const double learning_rate = 1.0 / 8, forgiving_rate = 1.0 / 64, fading = 1 - 1.0 / 32;

static int class_of(uint32_t batch) {
    int size_class = 0;
    while (size_class + 1 < WF_SIZE_CLASSES && 1U << size_class < batch)
        size_class++;
    return size_class;
}

/* The batch's own class if that has been measured, or else the nearest below that has. */
static int known_class(const wf_speed *speed, uint32_t batch) {
    int size_class = class_of(batch);
    while (size_class > 0 && speed->position_s[size_class] == 0)
        size_class--;
    return size_class;
}

void wf_speed_record(wf_speed *speed, uint32_t batch, double seconds) {
    int size_class = class_of(batch);
    double *cost = &speed->position_s[size_class], *best = &speed->best_position_s[size_class];
    double sample = fmax(seconds, 1e-9) / batch;
    *cost = *cost == 0 ? sample : *cost + learning_rate * (sample - *cost);
    *best = *best == 0 ? *cost : fmin(*best, *cost);
    speed->recent_positions = fading * speed->recent_positions + batch;
    speed->recent_s = fading * speed->recent_s + seconds;
}

double wf_speed_predict_s(const wf_speed *speed, uint32_t batch) {
    return batch * speed->position_s[known_class(speed, batch)];
}

double wf_speed_positions_per_s(const wf_speed *speed) {
    return speed->recent_s > 0 ? speed->recent_positions / speed->recent_s : 0;
}

void wf_speed_forgive(wf_speed *speed, uint32_t batch) {
    int size_class = known_class(speed, batch);
    double *cost = &speed->position_s[size_class];
    *cost += forgiving_rate * (speed->best_position_s[size_class] - *cost);
}
