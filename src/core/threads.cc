#include "core/threads.h"

#include <atomic>
#include <cstdlib>

#include "core/cpus.h"
#include "core/message.h"
#include "lanewise/error.h"

namespace lanewise {
namespace {

std::atomic<int> chosen_count{0};  // 0 until first use

int default_count() {
  const int cpus = usable_cpus();
  for (const char* variable : {"LANEWISE_NUM_THREADS", "OMP_NUM_THREADS"}) {
    const char* text = std::getenv(variable);
    // OpenMP allows a list, whose first entry is for the outermost level.
    const auto limit = text == nullptr ? 0 : std::strtol(text, nullptr, 10);
    if (limit > 0) return limit < cpus ? static_cast<int>(limit) : cpus;
  }
  return cpus;
}

}  // namespace

void set_num_threads(int count) {
  if (count < 1) throw ValueError(message("set_num_threads: need at least 1 thread, got ", count));
  chosen_count = count;
}

int get_num_threads() {
  if (int unset = 0; chosen_count == unset)
    chosen_count.compare_exchange_strong(unset, default_count());
  return chosen_count;
}

}  // namespace lanewise
