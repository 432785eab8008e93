// The entrywise tasks of fused functions.
#include "backends/cuda/backend.h"
#include "backends/cuda/kernels/each.cuh"
#include "backends/entry_functions.h"

namespace lanewise::gpu {
namespace {

template <class R>
struct Map {
  EntryFunction function;
  Operand x, y, z, to;

  __device__ void operator()(Index at, Index i, Index j) const {
    const auto entry = [&](const Operand& from) -> R {
      if (from.dtype == DType::int32) return static_cast<R>(Stored<int>{from, at}(i, j));
      return from.data != nullptr ? Stored<R>{from, at}(i, j) : 0;
    };
    const R value = entry_value(function, entry(x), entry(y), entry(z));
    if (to.dtype == DType::int32) return Stored<int>{to, at}.set(i, j, as_int32(value));
    Stored<R>{to, at}.set(i, j, value);
  }
};

/// The values travel among the kernel's arguments, which a captured graph keeps.
using Values = std::array<double, 256>;

template <class R>
struct Literal {
  Values values;
  Operand to;
  Index cols;

  __device__ void operator()(Index at, Index i, Index j) const {
    Stored<R>{to, at}.set(i, j, static_cast<R>(values[i * cols + j]));
  }
};

template <template <class> class Step, class... Arguments>
void for_each_real(const Queue& queue, bool is_double, const View& to,
                   const Arguments&... arguments) {
  if (is_double) {
    for_each_entry<Step<double>>(queue, to.batch_shape(), to.rows(), to.cols(), arguments...);
  } else {
    for_each_entry<Step<float>>(queue, to.batch_shape(), to.rows(), to.cols(), arguments...);
  }
}

void write_literal(const Queue& queue, const LiteralTask& task) {
  Values values{};
  const Index width = std::min(task.to.cols(), std::ssize(values));
  const Index height = std::ssize(values) / width;
  for (Index i = 0; i < task.to.rows(); i += height) {
    for (Index j = 0; j < task.to.cols(); j += width) {
      const View part = task.to.sliced(-2, i, std::min(height, task.to.rows() - i))
                            .sliced(-1, j, std::min(width, task.to.cols() - j));
      std::copy_n(task.values + i * task.to.cols() + j, part.rows() * part.cols(), values.begin());
      for_each_real<Literal>(queue, part.dtype() == DType::float64, part, values, part,
                             part.cols());
    }
  }
}

}  // namespace

void add_map(CudaBackend& table) {
  table.add<MapTask>([](Queue& queue, const MapTask& task) {
    const bool is_double = task.x.dtype() == DType::float64 || task.to.dtype() == DType::float64;
    for_each_real<Map>(queue, is_double, task.to, task.function, task.x, task.y, task.z, task.to);
  });
  table.add<LiteralTask>(write_literal);
}

}  // namespace lanewise::gpu
