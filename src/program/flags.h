// The flags of every operation in one bag.
#pragma once

#include <array>
#include <complex>
#include <optional>

#include "lanewise/eigen_tasks.h"
#include "lanewise/map_tasks.h"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise {

using Weights = CombineTask::Weights;

/// A regular part of a matrix, whose entry (i, j) is that at start + i down + j across.
struct Window {
  struct Move {
    std::int32_t rows = 0, cols = 0;

    friend bool operator==(const Move&, const Move&) = default;
  };

  Move start = {}, down = {1, 0}, across = {0, 1};

  friend bool operator==(const Window&, const Window&) = default;
};

struct Flags {
  Trans trans = Trans::none;  ///< also `trans_a`
  Trans trans_b = Trans::none;
  Assume assume = Assume::general;
  Triangle triangle = Triangle::lower;
  Rank rank = Rank::any;
  QrMode mode = QrMode::reduced;
  QrTask::Signs signs = QrTask::Signs::nonnegative;
  bool unit_diagonal = false;
  bool left = true;
  bool vector = false;
  bool pivot = true;
  bool full_matrices = false;
  bool rotation = false;
  bool hermitian = false;
  bool save = false;  ///< also write the results that only speed up the VJP
  std::complex<double> alpha = 1;
  double power = 1;
  std::optional<double> rtol = {};

  // For steps alone.
  bool zeroes_lost_pivot = false;       ///< of a LuTask or a CholeskyTask
  std::array<Weights, 2> weights = {};  ///< of `combine`
  SpectrumTask::Function function = SpectrumTask::Function::power;
  int order = 0;                 ///< of a SpectrumTask
  std::int32_t info_offset = 0;  ///< added to the step's `info`, to tell it from the others'
  EntryFunction entry_function = EntryFunction::copy;
  Window window = {};
  const double* values = nullptr;  ///< of a constant

  friend bool operator==(const Flags&, const Flags&) = default;
};

/// What a public options struct holds, member by member.
struct Settings {
  Flags flags;
  View info;

  Settings(const Flags& all = {}, const View& positions = {})  // NOLINT(*-explicit-*)
      : flags(all), info(positions) {}

  template <class Options>
  Settings(const Options& options) {  // NOLINT(*-explicit-*)
#define LANEWISE_TAKE(target, member) \
  if constexpr (requires { options.member; }) (target) = options.member
    LANEWISE_TAKE(flags.trans, trans);
    LANEWISE_TAKE(flags.trans, trans_a);
    LANEWISE_TAKE(flags.trans_b, trans_b);
    LANEWISE_TAKE(flags.assume, assume);
    LANEWISE_TAKE(flags.triangle, triangle);
    LANEWISE_TAKE(flags.rank, rank);
    LANEWISE_TAKE(flags.mode, mode);
    LANEWISE_TAKE(flags.unit_diagonal, unit_diagonal);
    LANEWISE_TAKE(flags.left, left);
    LANEWISE_TAKE(flags.vector, vector);
    LANEWISE_TAKE(flags.pivot, pivot);
    LANEWISE_TAKE(flags.full_matrices, full_matrices);
    LANEWISE_TAKE(flags.rotation, rotation);
    LANEWISE_TAKE(flags.hermitian, hermitian);
    LANEWISE_TAKE(flags.alpha, alpha);
    LANEWISE_TAKE(flags.rtol, rtol);
    LANEWISE_TAKE(info, info);
#undef LANEWISE_TAKE
  }
};

}  // namespace lanewise
