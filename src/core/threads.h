// How many threads to use.
#pragma once

#include "lanewise/context.h"

namespace lanewise {

inline int thread_count(const Context& context) {
  return context.threads > 0 ? context.threads : get_num_threads();
}

}  // namespace lanewise
