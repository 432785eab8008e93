// Borrows a framework's OpenMP threads in place of the pool's.
//
// After each of PyTorch's operations its workers spin for milliseconds and never yield, so workers
// of ours would get little of those cores. Nothing links to OpenMP: the runtime is the one loaded.
#pragma once

#include <vector>

#include "core/function_ref.h"

namespace lanewise {

/// Looks for an OpenMP runtime among the dependencies of a library that is already loaded.
bool find_openmp(const char* library);

/// The CPUs of each place to which a loaded runtime binds threads, if the environment asks for
/// that. GNU's binds the main thread to the first as it loads.
std::vector<std::vector<int>> openmp_places();

/// For a scope, lets this thread's `parallel_for` use that runtime.
class BorrowOpenMp {
 public:
  explicit BorrowOpenMp(bool allowed);
  BorrowOpenMp(const BorrowOpenMp&) = delete;
  BorrowOpenMp& operator=(const BorrowOpenMp&) = delete;
  ~BorrowOpenMp();

 private:
  bool before_;
};

/// Calls body(0) on this thread, and body(1), ..., body(threads - 1) on OpenMP's. False, with
/// nothing done, if that is not allowed, it has fewer threads, or the process is a forked child.
bool try_openmp(int threads, FunctionRef<void(int)> body);

}  // namespace lanewise
