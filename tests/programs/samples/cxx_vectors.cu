// stdin: "4\n3.5 -1 2 8\n"
#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <memory>
#include <random>
#include <sstream>
#include <vector>
using namespace std;

__global__ void clamp_all(double *x) { x[threadIdx.x] = min(max(x[threadIdx.x], 0.0), 5.0); }

int main() {
    auto start = chrono::steady_clock::now();
    size_t n;
    cin >> n;
    vector<double> values(n);
    for (auto &value : values) cin >> value;
    double *device;
    cudaMalloc(&device, n * sizeof(double));
    cudaMemcpy(device, values.data(), n * sizeof(double), cudaMemcpyHostToDevice);
    clamp_all<<<1, n>>>(device);
    cudaMemcpy(&values[0], device, n * sizeof(double), cudaMemcpyDeviceToHost);
    sort(values.begin(), values.end());
    ostringstream text;
    for (double value : values) text << fixed << setprecision(2) << setw(6) << value;
    cout << text.str() << " " << mt19937()() << boolalpha << " " << (chrono::steady_clock::now() > start) << endl;
}
/* prints:
  0.00  2.00  3.50  5.00 3499211612 true
*/
