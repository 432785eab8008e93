#include "backends/cpu/simd/schedule.h"

#include "backends/cpu/simd/copy.h"
#include "backends/cpu/simd/pack.h"

namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

bool is_shared_along(const Cost& cost, int axis) {
  return cost.shared != nullptr && cost.shared->strides()[axis] == 0;
}

/// The last axis, where memory is closest, unless it is too short to fill the lanes.
int choose_axis(const View& result, const Cost& cost) {
  constexpr Index kLongEnough = 32;
  const auto merit = [&](int axis) {
    const Index length = std::min(result.shape()[axis], kLongEnough);
    return is_shared_along(cost, axis) && length == kLongEnough ? length + 1 : length;
  };
  int best = result.rank() - 3;
  for (int axis = best - 1; axis >= 0; --axis) {
    if (merit(axis) > merit(best)) best = axis;
  }
  return best;
}

/// In multiply-adds of float32.
double work_of(const Cost& cost) {
  constexpr double kPerElement = 16;  // moving an element costs about as much as this many
  const double words = static_cast<double>(size_of(compute_type(cost.dtype))) / sizeof(float);
  const double arithmetic = cost.multiply_adds * (is_complex(cost.dtype) ? 2 : 1);
  return (arithmetic + kPerElement * cost.elements) * words;
}

Index stand_in_size(const ConstView& operand) {
  constexpr Index kLine = kCacheLine / sizeof(float);
  return is_half(operand.dtype()) ? round_up(distinct_matrices(operand).size(), kLine) : 0;
}

/// Keeps a transposed operand transposed, so that converting it is one pass along memory.
View stand_in(const ConstView& operand, float* data) {
  const Index rows = operand.rows();
  const Index cols = operand.cols();
  const bool by_columns = operand.row_stride() == 1 && operand.col_stride() != 1;
  const Strides strides{operand.strides()[0] == 0 ? 0 : rows * cols, by_columns ? 1 : cols,
                        by_columns ? rows : 1};
  return view(data, operand.shape(), strides);
}

}  // namespace

Cost solver_cost(const ConstView& a, const ConstView& result, double multiply_adds) {
  const bool in_lanes = fits_lanes(a) && fits_lanes(result);
  const bool large = multiply_adds > cutoffs::kTeamWork || area(a) > cutoffs::kTeamEntries;
  return {a.dtype(), multiply_adds, area(a) + area(result), in_lanes, large && !in_lanes};
}

Schedule::Schedule(const View& result, const Cost& cost, const Context& context)
    : axis_(choose_axis(result, cost)),
      axis_is_last_(axis_ == result.rank() - 3),
      run_length_(result.shape()[axis_]),
      outer_count_(element_count(result.batch_shape()) / run_length_),
      across_(team_of(context)) {
  const Team team = across_;
  const double each = work_of(cost);
  const Index batch = outer_count_ * run_length_;
  const double total = each * static_cast<double>(batch);
  const double sharers = std::clamp<double>(total / cutoffs::kSharedWork, 1, team.threads);
  across_.threads = static_cast<int>(sharers);

  // Whole vectors of lanes; and enough sharers of one matrix to pay for preparing it.
  const Index lanes =
      kLanes<float> * Index{sizeof(float)} / size_of(real_type(compute_type(cost.dtype)));
  Index grain = cost.in_lanes ? std::max<Index>(lanes, 1) : 1;
  grain *= std::min<Index>(cost.tiles, divide_up(batch, grain * across_.threads));
  if (!cost.in_lanes && is_shared_along(cost, axis_)) {
    grain = divide_up(cutoffs::kSolvePanel, result.cols());
  }
  const double work = std::min(cutoffs::kChunkWork, total / across_.threads);
  chunk_length_ = round_up(static_cast<Index>(work / each) + 1, grain);
  chunks_per_run_ = divide_up(run_length_, chunk_length_);

  // Few large matrices are better taken in turn, each by the whole team.
  constexpr Index kFewEach = 4;
  const bool uneven = size() < kFewEach * team.threads && size() % team.threads != 0;
  if (cost.divisible && (uneven || team.threads == 1)) {
    within_ = team;
    across_.threads = 1;
  }
}

Chunk Schedule::operator[](Index item) const {
  // Consecutive items should touch neighbouring memory.
  const Index outer = axis_is_last_ ? item / chunks_per_run_ : item % outer_count_;
  const Index first =
      (axis_is_last_ ? item % chunks_per_run_ : item / outer_count_) * chunk_length_;
  return {axis_, outer, first, std::min(chunk_length_, run_length_ - first), within_};
}

void Schedule::for_each(FunctionRef<void(const Chunk&)> visit) const {
  parallel_for(across_, size(), [&](Index item) { visit((*this)[item]); });
}

void with_widened(const Operands& operands, const Chunk& chunk, FunctionRef<void()> compute) {
  Index size = 0;
  operands.for_each([&](auto& operand) {
    operand = chunk.view_of(operand);
    size += stand_in_size(operand);
  });
  const Scratch<float> scratch(size);
  float* next = scratch.data();
  const Chunk all{.count = chunk.count};
  constexpr int kMostOutputs = 4;
  std::array<std::pair<View, View>, kMostOutputs> outputs;  // stand-in and original
  std::size_t output_count = 0;
  operands.for_each([&]<class Byte>(BasicView<Byte>& operand) {
    if (!is_half(operand.dtype())) return;
    const View wide = stand_in(operand, std::exchange(next, next + stand_in_size(operand)));
    if constexpr (!std::is_const_v<Byte>) {
      outputs.at(output_count++) = {wide, operand};
    } else if (operand.size() > 0) {
      with_half_type(operand.dtype(), [&]<class Half>(Half) {
        const Index count = distinct_matrices(operand).shape()[0];
        convert_matrices(all.of<Half>(operand), all.of<float>(wide), count);
      });
    }
    operand = wide;
  });
  compute();
  for (const auto& output : std::span(outputs).first(output_count)) {
    with_half_type(output.second.dtype(), [&]<class Half>(Half) {
      convert_matrices<float>(all.of<float>(output.first), all.of<Half>(output.second), all.count);
    });
  }
}

}  // namespace lanewise::cpu::LANEWISE_TARGET
