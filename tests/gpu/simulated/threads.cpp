// Runs a kernel's threads on the host. Those of a block take turns, and yield at each barrier.
#include <ucontext.h>
#include <vector>

struct Index { unsigned x; };
Index threadIdx, blockIdx, blockDim, gridDim;
static ucontext_t scheduler, threads[1024];
static bool is_done[1024];
static void (*kernel)(void**);
static void** arguments;
static const unsigned STACK = 32768;

void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }

double shuffle_xor(double value, int mask) {
  static double lanes[1024];
  lanes[threadIdx.x] = value;
  __syncthreads();
  value = lanes[threadIdx.x ^ mask];
  __syncthreads();
  return value;
}

static void run_thread() {
  kernel(arguments);
  is_done[threadIdx.x] = true;
}

// Gives 1 if some threads of a block finished while others waited at a barrier.
static int run_block(char* stacks) {
  for (unsigned t = 0; t < blockDim.x; t++) {
    getcontext(&threads[t]);
    threads[t].uc_stack = {stacks + t * STACK, 0, STACK};
    threads[t].uc_link = &scheduler;
    makecontext(&threads[t], run_thread, 0);
    is_done[t] = false;
  }
  for (unsigned done = 0; done < blockDim.x;) {
    for (unsigned t = 0; t < blockDim.x; t++) {
      threadIdx.x = t;
      swapcontext(&scheduler, &threads[t]);
      done += is_done[t];
    }
    if (done && done < blockDim.x) return 1;
  }
  return 0;
}

extern "C" int launch(void (*entry)(void**), void** given, unsigned blocks, unsigned size, int has_barriers) {
  static std::vector<char> stacks(1024 * STACK);
  kernel = entry, arguments = given, gridDim.x = blocks, blockDim.x = size;
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
    if (has_barriers && run_block(stacks.data())) return 1;
    for (threadIdx.x = 0; !has_barriers && threadIdx.x < size; threadIdx.x++) entry(given);
  }
  return 0;
}
