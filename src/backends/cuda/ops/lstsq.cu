// Least squares, the pseudo-inverse and the rank: by the SVD, or by QR where the rank is assumed.
#include "backends/cuda/device/steps.cuh"
#include "backends/cuda/kernels/qr.cuh"
#include "backends/cuda/kernels/svd.cuh"
#include "lanewise/orthogonal_tasks.h"

namespace lanewise::gpu {
namespace {

struct FitOperands {
  Operand a, b, x, residuals, rank;
  Report status;

  template <class Team>
  __device__ void conclude(const Site<Team>& site, int found_rank) const {
    site.report_to(status);
    if (!site.speaks() || rank.data == nullptr) return;
    write(rank, offset_of(rank, site.position), site.note(kInfo) == 0 ? found_rank : -1);
  }
};

/// The right-hand sides, each scaled on its own, and their coordinates c in a basis of the range.
template <class T>
struct Sides {
  using R = Real<T>;

  int n;  ///< the rows of x
  Region<T> b, c;
  Region<int> exponents;
  Region<R> squares;

  Sides(const LstsqTask& task, Workspace& workspace)
      : n(narrow(task.a.cols())),
        b(workspace.add<T>(task.a.rows(), task.b ? task.b.cols() : 0)),
        c(workspace.add<T>(tall(task.a).cols(), task.x ? task.x.cols() : 0)),
        exponents(workspace.add<int>(b.cols)),
        squares(workspace.add<R>(b.cols)) {}

  template <class Team>
  __device__ void load(Site<Team>& site, const Operand& from) const {
    if (b.cols == 0) return;
    site.load(from, b, b.cols);
    scale_columns_to_one(site, site[b], site[exponents]);
  }

  template <class AnySlot>
  [[nodiscard]] __device__ int exponent(const AnySlot& slot, int j) const {
    return b.cols > 0 ? slot[exponents](j) : 0;
  }

  /// c = basisᴴ b, for the columns of the basis that are kept. Notes what that leaves of b.
  template <class Team, class IsKept>
  __device__ void project(Site<Team>& site, Matrix<T> basis, IsKept is_kept) const {
    Team& team = site.team;
    const Matrix<T> given = site[b];
    const Matrix<T> found = site[c];
    each_entry(team, c.rows, b.cols > 0 ? 0 : c.cols,
               [&](int r, int j) { found(r, j) = is_kept(r) ? conjugate(basis(j, r)) : T{}; });
    Matrix<T> pairs = basis;  // a column for each entry of c
    pairs.cols = c.rows * b.cols;
    share_columns(team, pairs, [&](const Lanes& part, int pair, int rows) {
      const int r = pair % c.rows;
      const int j = pair / c.rows;
      const T dot = sum_down<Team::kAhead>(
          part, rows, [&](int i) { return conjugate(basis(i, r)) * given(i, j); });
      if (part.rank() == 0 && rows > 0) found(r, j) = is_kept(r) ? dot : T{};
    });
    team.sync();
    share_columns(team, given, [&](const Lanes& part, int j, int rows) {
      const R total = sum_down<1>(part, rows, [&](int i) {
        T rest = given(i, j);
        for (int r = 0; r < c.rows; ++r) rest = minus_product(rest, basis(i, r), found(r, j));
        return squared_modulus(rest);
      });
      if (part.rank() == 0 && rows > 0) site[squares](j) = total;
    });
    team.sync();
  }

  template <class Team>
  __device__ void store_residuals(Site<Team>& site, const Operand& to) const {
    site.template store<R>(to, b.cols, 1, [&](const auto& slot, int j, int /*column*/) {
      return times_power_of_two(slot[squares](j), 2 * exponent(slot, j));
    });
  }

  /// x = basis c, for a matrix that was divided by 2 to the noted exponent.
  template <class Team, class BasisOf>
  __device__ void store_combination(Site<Team>& site, const Operand& to, BasisOf basis_of) const {
    site.template store<T>(to, n, c.cols, [&](const auto& slot, int i, int j) {
      const Matrix<T> basis = basis_of(slot);
      const Matrix<T> weights = slot[c];
      T total{};
      for (int r = 0; r < c.rows; ++r)
        total = plus_product(total, basis.value(i, r), weights(r, j));
      return times_power_of_two(total, exponent(slot, j) - slot.note(kExponent));
    });
  }
};

template <class T>
struct FitBySvd {
  using R = Real<T>;

  struct Plan : SvdCore<T> {
    Sides<T> sides;
    double rtol;

    Plan(const LstsqTask& task, Workspace& workspace)
        : SvdCore<T>(task.a, task.x ? tall(task.a).cols() : 0, workspace),
          sides(task, workspace),
          rtol(task.rtol) {}
  };

  Plan plan;
  FitOperands operands;

  template <class Team>
  __device__ void work(Site<Team>& site) const {
    if (!plan.factor(site, operands.a)) return;
    const Sides<T>& sides = plan.sides;
    const Matrix<R> d = site[plan.d];
    Largest<R> largest;
    share(site.team, 0, plan.k, [&](int r) { largest.see(d(r)); });
    const double cut = plan.rtol * largest_of(site.team, largest).value();
    const auto is_kept = [&](int r) { return std::abs(d(r)) > cut; };
    int rank = 0;
    share(site.team, 0, plan.k, [&](int r) { rank += is_kept(r) ? 1 : 0; });

    sides.load(site, operands.b);
    sides.project(site, plan.left(site), is_kept);
    const Matrix<T> c = site[sides.c];
    each_entry(site.team, c.rows, c.cols, [&](int r, int j) {
      if (is_kept(r)) c(r, j) = divide_parts(c(r, j), d(r));
    });
    site.team.sync();
    sides.store_residuals(site, operands.residuals);
    sides.store_combination(site, operands.x, [&](const auto& slot) {
      return plan.right(slot).transposed(true).transposed();
    });
    operands.conclude(site, sum(site.team, rank));
  }

  static ConstView factored(const ConstView& a) { return tall(a); }
};

/// With the scales s of the columns, a = q r s if it is tall, and aᴴ = q r s if it is wide.
template <class T>
struct FitByQr {
  struct Plan : QrCore<T> {
    Sides<T> sides;
    Region<T> triangle;
    bool is_wide;

    Plan(const LstsqTask& task, Workspace& workspace)
        : QrCore<T>(tall(task.a), tall(task.a).cols(), workspace),
          sides(task, workspace),
          triangle(workspace.add<T>(this->k, this->k)),
          is_wide(task.a.rows() < task.a.cols()) {}
  };

  Plan plan;
  FitOperands operands;

  template <class Team>
  __device__ void work(Site<Team>& site) const {
    const Sides<T>& sides = plan.sides;
    const Matrix<T> r = site[plan.triangle];
    const bool has_q = plan.factor(site, operands.a, [&] {
      each_entry(site.team, plan.k, plan.k, [&](int i, int j) { r(i, j) = plan.r(site, i, j); });
      site.team.sync();
    });
    if (!has_q) return;
    sides.load(site, operands.b);
    site.fail_with(find_info(
        site.team, plan.k, Flaw::zero, [&](int k) { return r(k, k); }, [](int) { return false; }));
    if (plan.is_wide) {
      unscale_rows(site);
      substitute(site.team, r.transposed(true), site[sides.c]);
      sides.store_combination(site, operands.x,
                              [&](const auto& slot) { return slot[plan.matrix]; });
    } else {
      sides.project(site, site[plan.matrix], [](int) { return true; });
      substitute(site.team, r.reversed(), site[sides.c].upside_down());
      site.template store<T>(operands.x, plan.k, sides.c.cols, [&](const auto& slot, int i, int j) {
        return times_power_of_two(slot[sides.c](i, j),
                                  sides.exponent(slot, j) - slot[plan.exponents](i));
      });
    }
    sides.store_residuals(site, operands.residuals);
    operands.conclude(site, plan.k);
  }

  /// c = s⁻¹ b, over the largest entry of s⁻¹. A wide system is met exactly.
  template <class Team>
  __device__ void unscale_rows(Site<Team>& site) const {
    const Sides<T>& sides = plan.sides;
    const Matrix<int> exponents = site[plan.exponents];
    int least = std::numeric_limits<int>::max();
    share(site.team, 0, plan.k, [&](int i) { least = std::min(least, exponents(i)); });
    least = site.team.reduce(least, [](int x, int y) { return std::min(x, y); });
    if (site.team.rank() == 0) site.note(kExponent) = least;
    each_entry(site.team, plan.k, sides.c.cols, [&](int i, int j) {
      const T given = sides.b.cols > 0 ? site[sides.b](i, j) : from_parts<T>(i == j ? 1 : 0);
      site[sides.c](i, j) = times_power_of_two(given, least - exponents(i));
    });
    share(site.team, 0, sides.b.cols, [&](int j) { site[sides.squares](j) = 0; });
    site.team.sync();
  }

  /// x = l⁻¹ x, for a lower triangle with a real diagonal.
  template <class Team>
  __device__ static void substitute(Team& team, Matrix<T> l, Matrix<T> x) {
#pragma unroll 1
    for (int k = 0; k < l.rows; ++k) {
      share(team, 0, x.cols, [&](int j) { x(k, j) = divide_parts(x(k, j), real_part(l(k, k))); });
      team.sync();
      each_entry(team, l.rows - k - 1, x.cols, [&](int below, int j) {
        const int i = k + 1 + below;
        x(i, j) = minus_product(x(i, j), l.value(i, k), x(k, j));
      });
      team.sync();
    }
  }

  static ConstView factored(const ConstView& a) { return a.rows() < a.cols() ? a.adjoint() : a; }
};

template <class Job>
void fit(Queue& queue, const LstsqTask& task, bool by_vendor) {
  const Workspace workspace = workspace_for<Job>(queue, task, by_vendor);
  decompose<Job>(queue, task, workspace, [](const Batch<Job>& batch, const LstsqTask& part) {
    batch.plan.runner(batch, compute_type(part.a.dtype()))(Job::factored(part.a), part.b, part.x,
                                                           part.residuals, part.rank, part.status);
  });
}

}  // namespace

void add_lstsq(CudaBackend& table) {
  table.add<LstsqTask>([](Queue& queue, const LstsqTask& task) {
    with_scalar(task.a.dtype(), [&]<class T>(T) {
      if (task.full_rank) return fit<FitByQr<T>>(queue, task, qr_suits_cusolver(queue, task.a));
      fit<FitBySvd<T>>(queue, task, svd_suits_cusolver(queue, task.a));
    });
  });
}

}  // namespace lanewise::gpu
