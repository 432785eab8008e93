// The attributes of the operations in src/ops. Each declares which of these it takes.
#pragma once

#include <complex>
#include <optional>

#include "lanewise/eigen_tasks.h"
#include "lanewise/orthogonal_tasks.h"
#include "lanewise/schur_tasks.h"

namespace lanewise {

struct Flags {
  Trans trans = Trans::none;  ///< also `trans_a`
  Trans trans_b = Trans::none;
  Assume assume = Assume::general;
  Triangle triangle = Triangle::lower;
  Rank rank = Rank::any;
  QrMode mode = QrMode::reduced;
  QrTask::Signs signs = QrTask::Signs::nonnegative;
  SchurOutput output = SchurOutput::real;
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

  /// The type whose rounding the operands carry, if they were widened from it. Default cut-offs
  /// and tolerances follow its eps.
  std::optional<DType> precision = {};

  // For the steps that rules and bodies record.
  bool zeroes_lost_pivot = false;  ///< of a LuTask or a CholeskyTask
  SpectrumTask::Function function = SpectrumTask::Function::power;
  TriangularTask::Goal goal = TriangularTask::Goal::root;
  int order = 0;                 ///< of a SpectrumTask
  Modes modes = Modes::eigen;    ///< of a SlackTask or a GapTask
  bool needs_sums = false;       ///< of a SlackTask
  std::int32_t info_offset = 0;  ///< added to the step's `info` in that of its body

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
    LANEWISE_TAKE(flags.output, output);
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
