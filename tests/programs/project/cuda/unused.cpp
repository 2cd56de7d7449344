// It is in the archive, and a linker leaves it there.
int main() { return 9; }
