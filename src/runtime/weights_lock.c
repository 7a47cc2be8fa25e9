/* Keeps batches from being enqueued while a net's weights or runners change. */
#include "runtime/net.h"

void wf_lock_weights(wf_net *net, bool exclusive) {
    pthread_mutex_lock(&net->turnstile);
    if (exclusive)
        pthread_rwlock_wrlock(&net->weights_lock);
    else
        pthread_rwlock_rdlock(&net->weights_lock);
    pthread_mutex_unlock(&net->turnstile);
}

void wf_unlock_weights(wf_net *net) {
    pthread_rwlock_unlock(&net->weights_lock);
}

wf_status wf_use_weights(wf_net *net, wf_error *err) {
    wf_lock_weights(net, false);
    if (!net->weights_mixed)
        return WF_OK;
    wf_unlock_weights(net);
    return wf_fail(err, WF_DRIVER, "the weights are only partly replaced; set them again");
}
