#include <cub/device/device_reduce.cuh>

// `room` has the total, and then CUB's own storage. A `!$cuf` loop gives its total to the host, so this does too.
template <class T> static int sum(const T *x, int n, char *room, size_t bytes, T *total, cudaStream_t stream) {
  bytes -= 256;
  cudaError_t error = cub::DeviceReduce::Sum(room + 256, bytes, x, (T *)room, n, stream);
  if (!error) error = cudaMemcpyAsync(total, room, sizeof(T), cudaMemcpyDeviceToHost, stream);
  return error ? error : cudaStreamSynchronize(stream);
}

extern "C" int of_singles(const float *x, int n, char *room, size_t bytes, float *total, cudaStream_t stream) {
  return sum(x, n, room, bytes, total, stream);
}

extern "C" int of_doubles(const double *x, int n, char *room, size_t bytes, double *total, cudaStream_t stream) {
  return sum(x, n, room, bytes, total, stream);
}
