__kernel void k(__global const uchar* rgb, __global uchar* grey, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1), i = y * width + x;
    if (x < width && y < height) grey[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}
