// CombineTask, a block at a time. Operands whose block is not one run of memory pass through
// scratch, so that the arithmetic is always a single loop, on complex numbers as on reals.
#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/pack.h"
#include "backends/cpu/simd/schedule.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

using Weights = CombineTask::Weights;

constexpr Index kBlockSize = 1024;  // entries

bool is_uniform(const Weights& w) { return w.below == w.diagonal && w.diagonal == w.above; }

template <class Real>
struct Term {
  const Real* data;
  Weights weights;
};

/// to = first + second. Entry e lies offsets[e] - `diagonal` columns to the right of the diagonal.
template <class Real>
HWY_NOINLINE void add_terms(Term<Real> first, Term<Real> second, const Real* offsets, Real diagonal,
                            Real* to, Index length) {
  const auto step = [&](auto d, Index e) LANEWISE_LAMBDA {
    const auto offset = hn::LoadU(d, offsets + e);
    const auto below = hn::Lt(offset, hn::Set(d, diagonal));
    const auto above = hn::Gt(offset, hn::Set(d, diagonal));
    const auto weighted = [&](const Term<Real>& term) LANEWISE_LAMBDA {
      const Weights& w = term.weights;
      const auto weight =
          hn::IfThenElse(below, hn::Set(d, w.below),
                         hn::IfThenElse(above, hn::Set(d, w.above), hn::Set(d, w.diagonal)));
      return hn::IfThenZeroElse(hn::Eq(weight, hn::Zero(d)),
                                hn::Mul(weight, hn::LoadU(d, term.data + e)));
    };
    hn::StoreU(hn::Add(weighted(first), weighted(second)), d, to + e);
  };
  Index e = 0;
  for (; e + kLanes<Real> <= length; e += kLanes<Real>) step(Tag<Real>(), e);
  for (; e < length; ++e) step(hn::CappedTag<Real, 1>(), e);
}

/// `count` matrices from `matrix` on, or a part of one.
struct Block {
  Index matrix, count;
  Index i, j, rows, cols;

  template <class Element>
  [[nodiscard]] Strided<Element> of(const Strided<Element>& run) const {
    return run.from(matrix).block(i, j, rows, cols);
  }
  template <class Element>
  [[nodiscard]] bool is_one_run(const Strided<Element>& run) const {
    return !run.conjugated && (count == 1 ? of(run).is_flat() : of(run).is_dense());
  }
};

template <class T>
class Combiner {
  using Real = RealOf<T>;
  static constexpr Index kParts = kIsComplex<T> ? 2 : 1;

 public:
  Combiner(const CombineTask& task, const Chunk& chunk)
      : first_(chunk.of<T>(task.first)),
        second_(chunk.of<T>(task.second)),
        scale_(chunk.of<T>(task.scale)),
        to_(chunk.of<T>(task.to)),
        first_weights_(task.first_weights),
        second_weights_(task.second ? task.second_weights : Weights{0, 0, 0}),
        uniform_(is_uniform(first_weights_) && is_uniform(second_weights_)) {}

  void run(Index count) {
    const bool is_copy = uniform_ && first_weights_.diagonal == 1 && !second_ && !scale_;
    if (is_copy) {
      if (first_.data != to_.data || first_.conjugated) copy_matrices(first_, to_, count);
      return;
    }
    constexpr Index kWidth = 64;
    const Index cols = std::min(to_.cols, std::max(kWidth, kBlockSize / to_.rows));
    const Index rows = std::min(to_.rows, kBlockSize / cols);
    const Index group = rows == to_.rows && cols == to_.cols ? kBlockSize / (rows * cols) : 1;
    for (Index matrix = 0; matrix < count; matrix += group) {
      for (Index i = 0; i < to_.rows; i += rows) {
        for (Index j = 0; j < to_.cols; j += cols) {
          compute({matrix, std::min(group, count - matrix), i, j, std::min(rows, to_.rows - i),
                   std::min(cols, to_.cols - j)});
        }
      }
    }
  }

 private:
  [[nodiscard]] Strided<T> staging(const Block& block, Index slot) const {
    return Strided<T>::row_major(&staging_[slot * kBlockSize], block.rows, block.cols, block.cols);
  }

  const Real* gathered(const Block& block, const Strided<const T>& run, Index slot) const {
    if (block.is_one_run(run)) return reinterpret_cast<const Real*>(block.of(run).data);
    copy_matrices(block.of(run), staging(block, slot), block.count);
    return reinterpret_cast<const Real*>(staging(block, slot).data);
  }

  /// Tabulates j - i for each real of a block, unless the table serves as it is.
  void tabulate(const Block& block) {
    const Index length = kParts * block.count * block.rows * block.cols;
    if (length <= tabulated_ && (uniform_ || block.cols == tabulated_cols_)) return;
    Real* next = offsets_.data();
    for (int i = 0; i < block.rows; ++i) {
      for (int j = 0; j < block.cols; ++j)
        next = std::fill_n(next, kParts, static_cast<Real>(j - i));
    }
    for (Index done = next - offsets_.data(); done < length; done *= 2) {
      std::copy_n(offsets_.data(), std::min(done, length - done), &offsets_[done]);
    }
    tabulated_ = length;
    tabulated_cols_ = block.cols;
  }

  void compute(const Block& block) {
    tabulate(block);
    const Index area = block.rows * block.cols;
    const auto diagonal = static_cast<Real>(block.i - block.j);
    const Real* first = gathered(block, first_, 0);
    const Real* second = second_ ? gathered(block, second_, 1) : first;
    const bool in_place = block.is_one_run(to_);
    T* sums = in_place ? block.of(to_).data : staging(block, 0).data;
    auto* parts = reinterpret_cast<Real*>(sums);
    const Index length = kParts * block.count * area;
    add_terms<Real>({first, first_weights_}, {second, second_weights_}, offsets_.data(), diagonal,
                    parts, length);
    if (scale_) {
      for (Index matrix = 0; matrix < block.count; ++matrix) {
        const T factor = scale_.from(block.matrix + matrix).value(0, 0);
        for (T& sum : std::span(sums + matrix * area, area)) sum *= factor;
      }
      const Weights kept = unmasked();  // so that a scale of NaN does not fill the mask
      if (kept.below * kept.diagonal * kept.above == 0) {
        add_terms<Real>({parts, kept}, {parts, {0, 0, 0}}, offsets_.data(), diagonal, parts,
                        length);
      }
    }
    if (!in_place) copy_matrices<T>(staging(block, 0), block.of(to_), block.count);
  }

  /// 1 where either term has weight, and 0 elsewhere.
  [[nodiscard]] Weights unmasked() const {
    const auto either = [&](float Weights::* part) {
      return first_weights_.*part != 0 || second_weights_.*part != 0 ? 1.0F : 0.0F;
    };
    return {either(&Weights::below), either(&Weights::diagonal), either(&Weights::above)};
  }

  Strided<const T> first_, second_, scale_;
  Strided<T> to_;
  Weights first_weights_, second_weights_;
  bool uniform_;
  Scratch<T> staging_{2 * kBlockSize};
  Scratch<Real> offsets_{kParts * kBlockSize};
  Index tabulated_ = 0, tabulated_cols_ = 0;
};

template <class T>
HWY_INLINE bool is_all_zero(const Strided<const T>& a) {
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j < a.cols; ++j) {
      if (a(i, j) != T{0}) return false;
    }
  }
  return true;
}

template <class T>
HWY_NOINLINE void combine_chunk(const CombineTask& task, const Chunk& chunk) {
  Combiner<T>(task, chunk).run(chunk.count);
  const auto gate = chunk.of<T>(task.gate);
  const auto to = chunk.of<T>(task.to);
  for (Index matrix = 0; gate && matrix < chunk.count; ++matrix) {
    if (HWY_LIKELY(*gate.from(matrix).data != T{0})) continue;
    if (is_all_zero(gate.from(matrix))) to.from(matrix).fill(0);
  }
}

void run(const CombineTask& task, const Context& context) {
  constexpr double kMatricesMoved = 3;  // two terms and their sum
  const Cost cost{.dtype = task.to.dtype(), .elements = kMatricesMoved * area(task.to)};
  with_compute_type(cost.dtype,
                    [&]<class T>(T) { run_chunks(combine_chunk<T>, task, cost, context); });
}

}  // namespace

void add_combine(KernelTable& table) { table.add(run); }

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
