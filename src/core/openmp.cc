#include "core/openmp.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <string>
#include <utility>

#include "os/os.h"

namespace lanewise {
namespace {

/// GNU's entry points, which LLVM's and Intel's runtimes also have.
struct Runtime {
  void (*parallel)(void (*body)(void*), void* data, unsigned threads, unsigned flags) = nullptr;
  int (*max_threads)() = nullptr;
  int (*thread_number)() = nullptr;
};

std::atomic<const Runtime*> runtime{nullptr};
const std::int64_t kLoadedIn = os::process_id();  // libgomp hangs in a forked child
thread_local bool is_allowed = false;

}  // namespace

std::vector<std::vector<int>> openmp_places() {
  constexpr std::array kVariables{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY",
                                  "KMP_AFFINITY"};
  std::vector<std::vector<int>> places;
  if (std::ranges::none_of(kVariables, std::getenv)) return places;
  for (const std::string& path : os::Library::loaded_paths()) {
    if (path.find("omp", path.rfind('/')) == std::string::npos) continue;
    const auto loaded = os::Library::loaded(path);
    int (*count)() = nullptr;
    int (*size)(int place) = nullptr;
    void (*list)(int place, int* cpus) = nullptr;
    if (loaded.find("omp_get_num_places", count) && loaded.find("omp_get_place_num_procs", size) &&
        loaded.find("omp_get_place_proc_ids", list)) {
      for (int i = 0; i < count(); ++i) list(i, places.emplace_back(size(i)).data());
    }
  }
  return places;
}

bool find_openmp(const char* library) {
  const auto loaded = os::Library::loaded(library);
  Runtime found;
  if (!loaded.find("GOMP_parallel", found.parallel) ||
      !loaded.find("omp_get_max_threads", found.max_threads) ||
      !loaded.find("omp_get_thread_num", found.thread_number)) {
    return false;
  }
  static const Runtime kFirstFound = found;
  runtime = &kFirstFound;
  return true;
}

BorrowOpenMp::BorrowOpenMp(bool allowed) : before_(std::exchange(is_allowed, allowed)) {}
BorrowOpenMp::~BorrowOpenMp() { is_allowed = before_; }

bool try_openmp(int threads, FunctionRef<void(int)> body) {
  const Runtime* openmp = runtime;
  if (!is_allowed || openmp == nullptr || os::process_id() != kLoadedIn) return false;
  if (openmp->max_threads() < threads) return false;
  auto each = [&] {
    if (const int number = openmp->thread_number(); number < threads) body(number);
  };
  // The whole team, whatever is needed: libgomp ends the threads that a region leaves out.
  openmp->parallel([](void* erased) { (*static_cast<decltype(each)*>(erased))(); }, &each, 0, 0);
  return true;
}

}  // namespace lanewise
