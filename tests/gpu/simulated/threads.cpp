// Runs a kernel's threads on the host. Those of a block take turns, and yield at each barrier.
#undef _FORTIFY_SOURCE  // It forbids jumps between stacks, which cost no system call, unlike swapcontext.
#include <setjmp.h>
#include <ucontext.h>

struct Index { unsigned x; };
Index threadIdx, blockIdx, blockDim, gridDim;
static const unsigned MOST = 1024, STACK = 32768;
static jmp_buf scheduler, threads[MOST];
static char stacks[MOST][STACK];
static unsigned started, done;
static void (*kernel)(void**);
static void** arguments;

void __syncthreads() {
  if (!_setjmp(threads[threadIdx.x])) _longjmp(scheduler, 1);
}

static void run_thread() {
  for (;; __syncthreads()) kernel(arguments), done++;
}

static void resume() {
  static ucontext_t first;
  if (_setjmp(scheduler)) return;
  if (threadIdx.x < started) _longjmp(threads[threadIdx.x], 1);
  getcontext(&first);
  first.uc_stack.ss_sp = stacks[started++];
  first.uc_stack.ss_size = STACK;
  makecontext(&first, run_thread, 0);
  setcontext(&first);
}

// Gives 1 if some threads of a block finished while others waited at a barrier.
extern "C" int launch(void (*entry)(void**), void** given, unsigned blocks, unsigned size, int has_barriers) {
  kernel = entry, arguments = given, gridDim.x = blocks, blockDim.x = size;
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
    for (done = 0; !done;)
      for (threadIdx.x = 0; threadIdx.x < size; threadIdx.x++)
        if (has_barriers) resume(); else entry(given), done++;
    if (done < size) return started = 0, 1;
  }
  return 0;
}
