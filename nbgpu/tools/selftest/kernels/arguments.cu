struct Padded { signed char tag; long long wide; short pair[2]; float scale; };

// Each parameter is aligned otherwise than the one before it.
__global__ void arguments(signed char tiny, long long wide, unsigned short small, Padded padded, bool flag, float4 four,
                          float single, float3 three, const int* absent, const Padded* stored, long long* whole,
                          float* real) {
    whole[0] = tiny;
    whole[1] = wide;
    whole[2] = small;
    whole[3] = padded.tag;
    whole[4] = padded.wide;
    whole[5] = padded.pair[1];
    whole[6] = flag;
    whole[7] = absent == nullptr;
    whole[8] = stored[1].wide;
    real[0] = padded.scale;
    real[1] = four.x;
    real[2] = four.w;
    real[3] = single;
    real[4] = three.z;
    real[5] = stored[1].scale;
}
