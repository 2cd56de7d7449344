__kernel void k(__global const float4* places, __global const float4* speeds, __global float4* out, float dt) {
    size_t i = get_global_id(0);
    float4 speed = speeds[i];
    speed.y -= 9.8f * dt;
    float4 place = places[i] + speed * dt;
    if (place.y < 0) place.y = -place.y;
    out[i] = place;
}
