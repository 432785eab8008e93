// Small products of float16 or bfloat16, widened a group at a time so that the copies stay in L1.
#include <optional>

#include "backends/cpu/gemm/lookahead.h"
#include "backends/cpu/gemm/product.h"
#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/entries.h"
#include "backends/cpu/simd/pack.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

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

template <class Half>
void multiply_halves(const MatmulTask& task, const Chunk& chunk) {
  const Product<Half> all{chunk.of<Half>(task.a),
                          chunk.of<Half>(task.b),
                          chunk.of<Half>(task.add),
                          chunk.of<Half>(task.c),
                          {},
                          chunk.count};
  const Index bytes = all.elements() * Index{sizeof(float)};
  const Index fitting = cutoffs::kProductGroupBytes / bytes;
  const Index group = 2 * fitting >= kLanes<float> ? round_up(fitting, kLanes<float>) : fitting + 1;
  const Index horizon = worth_fetching(task, chunk, bytes);
  const WideCopy a(all.a, group);
  const WideCopy b(all.b, group);
  const WideCopy add(all.add, group);
  const WideCopy c(all.c, group);
  for (Index first = 0; first < chunk.count; first += group) {
    const Index count = std::min(group, chunk.count - first);
    const Index next = first + count;
    std::optional<Lookahead> ahead;
    if (next < horizon) ahead.emplace(all, next);
    multiply(Product<float>{a.load(first, count), b.load(first, count), add.load(first, count),
                            c.wide(), static_cast<float>(task.alpha.real()), count},
             0, ahead ? &*ahead : nullptr);
    convert_matrices<float>(c.wide(), all.c.from(first), count);
  }
}

}  // namespace

void half_matmul(const MatmulTask& task, const Chunk& chunk) {
  if (task.c.dtype() == DType::float16) return multiply_halves<Float16>(task, chunk);
  multiply_halves<BFloat16>(task, chunk);
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
