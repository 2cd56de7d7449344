// Graphs, made by capturing a stream or node by node.
#pragma once

#define _GRAPH _API(Graph_t) graph
#define _EXEC _API(GraphExec_t) exec
_CALL(StreamBeginCapture, (_STREAM, _API(StreamCaptureMode) mode), stream, mode)
_CALL(StreamEndCapture, (_STREAM, _API(Graph_t) *graph), stream, graph)
_CALL(StreamIsCapturing, (_STREAM, _API(StreamCaptureStatus) *status), stream, status)
_CALL(GraphCreate, (_API(Graph_t) *graph, unsigned), graph)
_CALL(GraphClone, (_API(Graph_t) *clone, _GRAPH), clone, graph)
_CALL(GraphGetNodes, (_GRAPH, _API(GraphNode_t) *nodes, size_t *count), graph, nodes, count)
_CALL(GraphAddDependencies, (_GRAPH, const _API(GraphNode_t) *from, const _API(GraphNode_t) *to, size_t count),
      graph, from, to, count)
_CALL(GraphAddDependencies, (_GRAPH, const _API(GraphNode_t) *from, const _API(GraphNode_t) *to, const void *,
    size_t count),
      graph, from, to, count)
_CALL(GraphInstantiate, (_API(GraphExec_t) *exec, _GRAPH, unsigned long long = 0), exec, graph)
_CALL(GraphInstantiate, (_API(GraphExec_t) *exec, _GRAPH, _API(GraphNode_t) *, char *, size_t), exec, graph)
_CALL(GraphInstantiateWithFlags, (_API(GraphExec_t) *exec, _GRAPH, unsigned long long = 0), exec, graph)
_CALL(GraphExecUpdate, (_EXEC, _GRAPH, _API(GraphExecUpdateResultInfo) *info), exec, graph, info)
_CALL(GraphExecUpdate, (_EXEC, _GRAPH, _API(GraphNode_t) *, _API(GraphExecUpdateResult) *result), exec, graph, result)
_CALL(GraphLaunch, (_EXEC, _STREAM), exec, stream)
_HINT(GraphUpload, (_API(GraphExec_t), _API(Stream_t)))
_CALL(GraphDestroy, (_GRAPH), graph)
_CALL(GraphExecDestroy, (_EXEC), exec)

// A new node is empty, and stands in for a stream: the work that is then sent to it becomes the node's.
#define _NODE(name, work, ...) \
    _DEFINE(name, (_API(GraphNode_t) *node, _GRAPH, const _API(GraphNode_t) *after, size_t count, ##__VA_ARGS__), \
        if (auto error = __nbgpu::call("GraphAddEmptyNode", node, graph, after, count)) return error; \
        _STREAM = (_API(Stream_t))*node; \
        return work;)
#define _KERNEL cudaLaunchKernel(p->func, p->gridDim, p->blockDim, p->kernelParams, p->sharedMemBytes, stream)
_NODE(GraphAddEmptyNode, _API(Success))
_NODE(GraphAddKernelNode, _KERNEL, const _API(KernelNodeParams) *p)
_NODE(GraphAddHostNode, _API(LaunchHostFunc)(stream, p->fn, p->userData), const _API(HostNodeParams) *p)
_NODE(GraphAddMemcpyNode, _API(Memcpy3DAsync)(p, stream), const _API(Memcpy3DParms) *p)
_NODE(GraphAddMemcpyNode1D, _API(MemcpyAsync)(to, from, size, kind, stream),
      void *to, const void *from, size_t size, _API(MemcpyKind) kind)
_NODE(GraphAddMemsetNode, __nbgpu::call("MemsetAsync", p->dst, p->height > 1 ? p->pitch : p->width * p->elementSize,
                                        p->width * p->elementSize, p->height, p->value, p->elementSize, stream),
      const _API(MemsetParams) *p)
_NODE(GraphAddChildGraphNode, __nbgpu::call("GraphAddChildGraphNode", child, stream), _API(Graph_t) child)
_DEFINE(GraphExecKernelNodeSetParams, (_EXEC, _API(GraphNode_t) node, const _API(KernelNodeParams) *p),
    _STREAM;
    if (auto error = __nbgpu::call("GraphExecKernelNodeSetParams", &stream, node, exec)) return error;
    return _KERNEL;)
_DEFINE(GraphKernelNodeSetParams, (_API(GraphNode_t) node, const _API(KernelNodeParams) *p),
    return _API(GraphExecKernelNodeSetParams)(nullptr, node, p);)
#undef _KERNEL
#undef _NODE
#undef _GRAPH
#undef _EXEC
