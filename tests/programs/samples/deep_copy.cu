#include "check.h"

struct Node { int value; Node *next; };

__global__ void walk(Node *node, int **rows) {
    for (; node; node = node->next) rows[1][0] += node->value;
}

int main() {
    Node *head = NULL;
    for (int value = 1; value <= 100; value++) {
        Node node = {value, head};
        CHECK(cudaMalloc(&head, sizeof node));
        CHECK(cudaMemcpy(head, &node, sizeof node, cudaMemcpyHostToDevice));
    }
    int *rows[2], **table, sum;
    for (int *&row : rows) CHECK(cudaMallocAsync(&row, sizeof(int), 0));
    CHECK(cudaMemsetAsync(rows[1], 0, sizeof(int)));
    CHECK(cudaMalloc(&table, sizeof rows));
    CHECK(cudaMemcpy(table, rows, sizeof rows, cudaMemcpyHostToDevice));
    walk<<<1, 1>>>(head, table);
    CHECK(cudaMemcpy(rows[0], rows[1], sizeof(int), cudaMemcpyDeviceToDevice));
    CHECK(cudaMemcpy(&sum, rows[0], sizeof sum, cudaMemcpyDeviceToHost));
    CHECK(cudaFreeAsync(rows[0], 0));
    printf("%d\n", sum);
}
/* prints:
5050
*/
