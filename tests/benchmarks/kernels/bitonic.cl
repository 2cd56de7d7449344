__kernel void k(__global const int* in, __global int* out) {
    __local int s[256];
    int t = get_local_id(0);
    s[t] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int size = 2; size <= get_local_size(0); size *= 2)
        for (int gap = size / 2; gap > 0; gap /= 2) {
            int other = t ^ gap;
            if (other > t) {
                int a = s[t], b = s[other];
                if ((a > b) == ((t & size) == 0)) {
                    s[t] = b;
                    s[other] = a;
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    out[get_global_id(0)] = s[t];
}
