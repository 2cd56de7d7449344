int checksum(const int* values, int count) {
    int class = 0; /* Not C++. */
    while (count--) class += values[count];
    return class;
}
