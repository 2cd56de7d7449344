float norm_on_gpu(const float *x, int n);
#ifdef __cplusplus
extern "C"
#endif
float norm_on_cpu(const float *x, int n);
