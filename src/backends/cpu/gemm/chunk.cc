// A chunk of a product task, in any type. Half types are computed in float32.
#include <optional>

#include "backends/cpu/gemm/lookahead.h"
#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/pack.h"
#include "backends/cpu/simd/schedule.h"
#include "backends/cpu/simd/strip.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Small products of a half type are widened in groups of about this size.
constexpr Index kWidenedBytes = 32 << 10;
/// No more of the inner axis than this is widened from a half type at once.
constexpr Index kWidenedDepth = 1 << 13;

void compute(const MatmulTask& task, const Chunk& chunk) {
  with_compute_type(task.c.dtype(), [&]<class T>(T) {
    T alpha = static_cast<RealOf<T>>(task.alpha.real());
    if constexpr (kIsComplex<T>) alpha = static_cast<T>(task.alpha);
    const Product<T> p{
        chunk.of<T>(task.a), chunk.of<T>(task.b), chunk.of<T>(task.add), chunk.of<T>(task.c), alpha,
        chunk.count};
    multiply(p, worth_fetching(task.c, chunk, p.elements() * Index{sizeof(T)}));
  });
}

/// Room for `count` matrices of a run in float32, stored by columns if those of the run are.
template <class Half>
class WideCopy {
 public:
  WideCopy(const Strided<Half>& run, Index count)
      : run_(run), scratch_(count * run.rows * run.cols), wide_(like(run, scratch_.data())) {}

  [[nodiscard]] const Strided<float>& wide() const { return wide_; }

  [[nodiscard]] Strided<const float> load(Index first, Index count) const {
    const bool shared = run_.batch_stride == 0;
    if (!run_) return {};
    if (first == 0 || !shared) convert_matrices(run_.from(first), wide_, shared ? 1 : count);
    Strided<const float> loaded = wide_;
    if (shared) loaded.batch_stride = 0;
    return loaded;
  }

 private:
  static Strided<float> like(const Strided<Half>& run, float* data) {
    if (run.has_contiguous_rows() || run.row_stride != 1) {
      return Strided<float>::row_major(data, run.rows, run.cols, run.cols);
    }
    return Strided<float>::row_major(data, run.cols, run.rows, run.rows).transposed();
  }

  Strided<Half> run_;
  Scratch<float> scratch_;
  Strided<float> wide_;
};

/// Whether the kernel can convert b, `add` and c in its registers, and gains by that.
template <class Half>
bool converts_in_registers(const Product<Half>& p) {
  constexpr Index kLongest = 32;  // beyond that, each row of b would be converted too often
  return p.b.col_stride == 1 && p.c.col_stride == 1 && (!p.add || p.add.col_stride == 1) &&
         p.c.cols >= kBlock<float> && p.a.cols > 0 && std::max(p.c.rows, p.a.cols) <= kLongest;
}

/// Widens a group of small products at a time, so that the copies stay in cache.
template <class Half>
void multiply_halves(const MatmulTask& task, const Chunk& chunk) {
  const Product<Half> all{chunk.of<Half>(task.a),
                          chunk.of<Half>(task.b),
                          chunk.of<Half>(task.add),
                          chunk.of<Half>(task.c),
                          {},
                          chunk.count};
  const Index bytes = all.elements() * Index{sizeof(float)};
  const Index fitting = kWidenedBytes / bytes;
  const Index group = 2 * fitting >= kLanes<float> ? round_up(fitting, kLanes<float>) : fitting + 1;
  const auto alpha = static_cast<float>(task.alpha.real());
  std::optional<Lookahead> lookahead;
  if (worth_fetching(task.c, chunk, bytes) > group) lookahead.emplace(all, group);
  Lookahead* const ahead = lookahead ? &*lookahead : nullptr;
  const auto for_each_group = [&](auto visit) {
    for (Index first = 0; first < chunk.count; first += group)
      visit(first, std::min(group, chunk.count - first));
  };
  const WideCopy a(all.a, group);
#if LANEWISE_HALF_VECTORS
  if (converts_in_registers(all) && !std::isnan(alpha)) {
    return for_each_group([&](Index first, Index count) {
      const Product<Half> p = all.part(first, count);
      multiply_by_rows(Product<float, Half>{a.load(first, count), p.b, p.add, p.c, alpha, count},
                       ahead);
    });
  }
#endif
  const WideCopy b(all.b, group);
  const WideCopy add(all.add, group);
  const WideCopy c(all.c, group);
  for_each_group([&](Index first, Index count) {
    multiply(Product<float>{a.load(first, count), b.load(first, count), add.load(first, count),
                            c.wide(), alpha, count},
             0, ahead);
    convert_matrices<float>(c.wide(), all.c.from(first), count);
  });
}

bool is_all_one_half_type(const MatmulTask& task) {
  const DType dtype = task.c.dtype();
  return is_half(dtype) && task.a.dtype() == dtype && task.b.dtype() == dtype &&
         (!task.add || task.add.dtype() == dtype);
}

/// Widens a piece of the inner axis at a time, and rounds each sum once at the end.
void multiply_deep_halves(const MatmulTask& task, const Chunk& chunk) {
  const Index k = task.a.cols();
  const Shape shape{1, task.c.rows(), task.c.cols()};
  const Scratch<float> scratch(element_count(shape));
  const View sums = view(scratch.data(), shape);
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    MatmulTask one = task;
    for_each_operand(one, [&](auto& operand) { operand = chunk.only(matrix).view_of(operand); });
    const auto add_piece = [&](Index first, Index length, const View& to) {
      const MatmulTask piece{one.a.sliced(-1, first, length), one.b.sliced(-2, first, length),
                             first == 0 ? one.add : ConstView(sums), to, task.alpha};
      run_chunk(compute, piece, {.count = 1});
    };
    Index first = 0;
    for (; first + kWidenedDepth < k; first += kWidenedDepth, poll())
      add_piece(first, kWidenedDepth, sums);
    add_piece(first, k - first, one.c);
  }
}

}  // namespace

void multiply_chunk(const MatmulTask& task, const Chunk& chunk) {
  if (task.a.cols() > kWidenedDepth && (is_half(task.a.dtype()) || is_half(task.b.dtype())))
    return multiply_deep_halves(task, chunk);
  if (!is_all_one_half_type(task)) return run_chunk(compute, task, chunk);
  with_half_type(task.c.dtype(), [&]<class Half>(Half) { multiply_halves<Half>(task, chunk); });
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
