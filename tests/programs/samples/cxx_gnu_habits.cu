#include <iostream>
using namespace std;

// LLVM's <iostream> also declares std::count and std::search.
__managed__ int count;
int search = 3;
#define SHOW(x) cout << x << " " << count << endl

__global__ void tally() { atomicAdd(&count, 1); }

main() {
    int zeros[search] = {0};
    tally<<<search, search>>>();
    cudaDeviceSynchronize();
    SHOW(zeros[search - 1]);
}
/* prints:
0 9
*/
