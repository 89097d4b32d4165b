// What a CUDA source may assume, for the host's compiler.
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
struct Index { unsigned x; };
extern Index threadIdx, blockIdx, blockDim, gridDim;
void __syncthreads();

#define MATH(name) \
  static inline float name(float x) { return __builtin_##name##f(x); } \
  static inline double name(double x) { return __builtin_##name(x); }
MATH(fabs) MATH(sqrt) MATH(exp) MATH(expm1) MATH(log) MATH(log1p) MATH(tanh) MATH(erf) MATH(cos)
MATH(floor) MATH(ceil) MATH(trunc)
template <typename V> V copysign(V a, V b) { return __builtin_copysign(a, b); }
template <typename V> V fma(V a, V b, V c) { return a * b + c; }

template <typename... P> void apply(void (*kernel)(P...), void** arguments) {
  struct Call { Call(void (*kernel)(P...), P... values) { kernel(values...); } };
  Call{kernel, *(P*)*arguments++...};
}
template <typename P> constexpr int size_of = sizeof(P);
template <typename P> constexpr int size_of<P*> = -8;  // marks a pointer
template <typename... P> const int* sizes_of(void (*)(P...)) {
  static const int sizes[] = {size_of<P>..., 0};
  return sizes;
}
