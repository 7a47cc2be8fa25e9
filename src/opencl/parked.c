/* CLBlast holds a reference to each context that it has met, until a call that would clear its
 * cache for the whole process. So such a context is parked when its device is destroyed, and serves
 * the next to be opened. Otherwise each would leak one, with all that the driver keeps for it. */
#include "opencl/opencl.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    cl_device_id device;
    cl_context context;
} parked[WF_MAX_DEVICES];
static uint32_t count;

bool wf_cl_park(const wf_context *context) {
    if (!context->is_ours || !context->met_clblast || context->may_be_lost)
        return false;
    pthread_mutex_lock(&lock);
    bool has_room = count < WF_COUNT(parked);
    if (has_room) {
        parked[count].device = context->device;
        parked[count++].context = context->context;
    }
    pthread_mutex_unlock(&lock);
    return has_room;
}

cl_context wf_cl_unpark(cl_device_id device) {
    cl_context context = NULL;
    pthread_mutex_lock(&lock);
    for (uint32_t i = 0; i < count && !context; i++) {
        if (parked[i].device == device) {
            context = parked[i].context;
            parked[i] = parked[--count];
        }
    }
    pthread_mutex_unlock(&lock);
    return context;
}
