// The entrywise tasks of fused functions.
#include "backends/cuda/backend.h"
#include "backends/cuda/kernels/each.cuh"
#include "backends/entry_functions.h"

namespace lanewise::gpu {
namespace {

/// An absent operand is zero.
template <class T>
__device__ T get_entry(const Operand& x, Index at, Index i, Index j) {
  if (x.data == nullptr) return 0;
  const Index offset = offset_of(x, at, i, j);
  return is_half(x.dtype) ? converted<T>(read<float>(x, offset))
                          : load_as<T>(x.dtype, x.data, offset);
}

template <class T>
__device__ void set_entry(const Operand& x, Index at, Index i, Index j, T value) {
  const Index offset = offset_of(x, at, i, j);
  is_half(x.dtype) ? write(x, offset, static_cast<float>(value))
                   : store_as(x.dtype, x.data, offset, value);
}

template <class T>
struct Map {
  EntryFunction function;
  Operand x, y, z, to;

  __device__ void operator()(Index at, Index i, Index j) const {
    set_entry(to, at, i, j,
              entry_value(function, get_entry<T>(x, at, i, j), get_entry<T>(y, at, i, j),
                          get_entry<T>(z, at, i, j)));
  }
};

/// To scatter, one thread takes all of a matrix's entries, so that their sums have one order.
template <class T>
struct Gather {
  Operand from, indices, to;
  Index rows, cols;         // that the indices point into
  Index count, row_length;  // of the entries to scatter, or 0

  __device__ void operator()(Index at, Index i, Index j) const {
    if (count == 0) {
      const auto k = get_entry<Index>(indices, at, i, j);
      const bool is_inside = k >= 0 && k < rows * cols;
      set_entry(to, at, i, j, is_inside ? get_entry<T>(from, at, k / cols, k % cols) : T{0});
    }
    for (Index e = 0; e < count; ++e) {
      const auto k = get_entry<Index>(indices, at, e / row_length, e % row_length);
      if (k < 0 || k >= rows * cols) continue;
      set_entry(to, at, k / cols, k % cols,
                entry_value(EntryFunction::add, get_entry<T>(to, at, k / cols, k % cols),
                            get_entry<T>(from, at, e / row_length, e % row_length)));
    }
  }
};

/// The values travel among the kernel's arguments, which a captured graph keeps.
using Values = std::array<double, 256>;

struct Literal {
  Values values;
  Operand to;
  Index cols;

  __device__ void operator()(Index at, Index i, Index j) const {
    set_entry(to, at, i, j, values[i * cols + j]);
  }
};

void write_literal(const Queue& queue, const LiteralTask& task) {
  Values values{};
  const Index width = std::min(task.to.cols(), std::ssize(values));
  const Index height = std::ssize(values) / width;
  for (Index i = 0; i < task.to.rows(); i += height) {
    for (Index j = 0; j < task.to.cols(); j += width) {
      const View part = task.to.sliced(-2, i, std::min(height, task.to.rows() - i))
                            .sliced(-1, j, std::min(width, task.to.cols() - j));
      std::copy_n(task.values + i * task.to.cols() + j, part.rows() * part.cols(), values.begin());
      for_each_entry<Literal>(queue, part.batch_shape(), part.rows(), part.cols(), values, part,
                              part.cols());
    }
  }
}

}  // namespace

void add_map(CudaBackend& table) {
  table.add<MapTask>([](Queue& queue, const MapTask& task) {
    with_arithmetic_type(task.arithmetic(), [&]<class T>(T) {
      for_each_entry<Map<T>>(queue, task.to.batch_shape(), task.to.rows(), task.to.cols(),
                             task.function, task.x, task.y, task.z, task.to);
    });
  });
  table.add<GatherTask>([](Queue& queue, const GatherTask& task) {
    const ConstView target = task.scatters ? ConstView(task.to) : task.from;
    const Index count = task.scatters ? task.from.rows() * task.from.cols() : 0;
    with_arithmetic_type(task.to.dtype(), [&]<class T>(T) {
      for_each_entry<Gather<T>>(queue, task.to.batch_shape(), task.scatters ? 1 : task.to.rows(),
                                task.scatters ? 1 : task.to.cols(), task.from, task.indices,
                                task.to, target.rows(), target.cols(), count, task.from.cols());
    });
  });
  table.add<LiteralTask>(write_literal);
}

}  // namespace lanewise::gpu
