/* Keeps batches from being enqueued while a net's weights or runners change. */
#include "runtime/net.h"

void wf_gate_enter(wf_net *net, bool alone) {
    pthread_mutex_lock(&net->turnstile);
    if (alone)
        pthread_rwlock_wrlock(&net->gate);
    else
        pthread_rwlock_rdlock(&net->gate);
    pthread_mutex_unlock(&net->turnstile);
}

void wf_gate_leave(wf_net *net) {
    pthread_rwlock_unlock(&net->gate);
}

wf_status wf_gate_admit(wf_net *net, wf_error *err) {
    wf_gate_enter(net, false);
    if (!net->weights_mixed)
        return WF_OK;
    wf_gate_leave(net);
    return wf_fail(err, WF_DRIVER, "the weights are only partly replaced; set them again");
}
