#include "backends/entry_functions.h"
#include "backends/reference/reference.h"

namespace lanewise::reference {
namespace {

Index offset_of_entry(const ConstView& x, Index position, Index number) {
  return matrix_offset(x, position) + number / x.cols() * x.row_stride() +
         number % x.cols() * x.col_stride();
}

/// By its row-major number. An absent operand is zero.
template <class T>
T get_entry(const ConstView& x, Index position, Index number) {
  if (!x) return 0;
  const Index offset = offset_of_entry(x, position, number);
  return is_half(x.dtype()) ? converted<T>(read_element<float>(x, offset))
                            : load_as<T>(x.dtype(), x.data(), offset);
}

template <class T>
void set_entry(const View& x, Index position, Index number, T value) {
  const Index offset = offset_of_entry(x, position, number);
  is_half(x.dtype()) ? write_element(x, offset, static_cast<float>(value))
                     : store_as(x.dtype(), x.data(), offset, value);
}

Index entries_of(const ConstView& x) { return x.rows() * x.cols(); }

}  // namespace

void add_map(KernelTable& table) {
  add_kernel<MapTask>(table, [](auto, const MapTask& task, Index position) {
    with_arithmetic_type(task.arithmetic(), [&]<class T>(T) {
      for (Index e = 0; e < entries_of(task.to); ++e) {
        const auto of = [&](const ConstView& x) { return get_entry<T>(x, position, e); };
        set_entry(task.to, position, e,
                  entry_value(task.function, of(task.x), of(task.y), of(task.z)));
      }
    });
  });

  add_kernel<LiteralTask>(table, [](auto, const LiteralTask& task, Index position) {
    for (Index e = 0; e < entries_of(task.to); ++e) set_entry(task.to, position, e, task.values[e]);
  });

  add_kernel<GatherTask>(table, [](auto, const GatherTask& task, Index position) {
    with_arithmetic_type(task.to.dtype(), [&]<class T>(T) {
      for (Index e = 0; e < entries_of(task.indices); ++e) {
        const auto k = get_entry<Index>(task.indices, position, e);
        const bool is_inside = k >= 0 && k < entries_of(task.scatters ? task.to : task.from);
        if (!task.scatters) {
          set_entry(task.to, position, e, is_inside ? get_entry<T>(task.from, position, k) : T{0});
        } else if (is_inside) {
          set_entry(task.to, position, k,
                    entry_value(EntryFunction::add, get_entry<T>(task.to, position, k),
                                get_entry<T>(task.from, position, e)));
        }
      }
    });
  });
}

}  // namespace lanewise::reference
