/* The application's own kernels: one before the network, and one after it. */

/* Stands for a game's encoder: a sparse pattern of ones, different for each position. */
__kernel void make_planes(__global float *planes) {
    uint hash = (uint)get_global_id(0) * 2654435761u;
    planes[get_global_id(0)] = (hash ^ hash >> 13) % 8 == 0;
}

/* The probability of each position's likeliest move. `policy` holds logits. */
__kernel void best_probability(__global const float *policy, uint moves, __global float *best) {
    policy += get_global_id(0) * moves;
    float top = policy[0], sum = 0;
    for (uint i = 1; i < moves; i++)
        top = fmax(top, policy[i]);
    for (uint i = 0; i < moves; i++)
        sum += exp(policy[i] - top);
    best[get_global_id(0)] = 1 / sum;
}
