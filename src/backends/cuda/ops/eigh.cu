// The Hermitian eigenproblem: Householder's reduction to a real tridiagonal matrix, then the QR
// iteration with Wilkinson's shift.
#include "backends/cuda/device/probe.cuh"
#include "backends/cuda/device/reflectors.cuh"
#include "backends/cuda/device/rotations.cuh"
#include "backends/cuda/kernels/decompose.cuh"

namespace lanewise::gpu {
namespace {

template <class T>
struct EighPlan {
  using R = Real<T>;

  int n;
  bool has_vectors;  ///< always from cuSOLVER, since the check needs them
  /// The matrix starts in this column. A reflector is left in the column that it cleared, and so
  /// it is where the vectors need it, which start in column 0.
  int spare;
  Region<T> matrices, taus, image;
  Region<R> d, e;
  Region<Rotation<R>> log;
  Region<int> order;
  Probe<T> probe;

  EighPlan(const EighTask& task, Workspace& workspace)
      : n(narrow(task.a.rows())),
        has_vectors(task.v || workspace.for_vendor()),
        spare(has_vectors && !workspace.for_vendor() ? 1 : 0),
        matrices(workspace.add<T>(n, n + spare)),
        taus(workspace.add<T>(n)),
        image(workspace.add<T>(n)),
        d(workspace.add<R>(n)),
        e(workspace.add<R>(n)),
        log(workspace.add<Rotation<R>>(has_vectors ? n : 0)),
        order(workspace.add<int>(n)),
        probe(task.a, workspace) {}
};

/// b = h b hᴴ for a Hermitian b, as b - q uᴴ - u qᴴ.
template <class Team, class T>
__device__ void reflect_both_sides(Team& team, Matrix<T> u, T tau, Matrix<T> b, Matrix<T> q) {
  const int n = b.rows;
  T along{};
  share(team, 0, n, [&](int i) {
    T total{};
    fetching_ahead<Team::kAhead>(
        0, n, 1, [&](int j) { return Two<T>{b(i, j), u(j)}; },
        [&](int /*j*/, Two<T> of) { total = plus_product(total, of.first, of.second); });
    q(i) = conjugate(tau) * total;
    along = plus_product(along, conjugate(u(i)), q(i));
  });
  const Real<T> half = sum(team, real_part(tau * along)) / 2;
  share(team, 0, n, [&](int i) { q(i) = plus_scaled(q(i), u(i), -half); });
  team.sync();
  share(team, 0, n, [&](int i) {
    const Two<T> own{q(i), u(i)};
    fetching_ahead<Team::kAhead>(
        0, n, 1,
        [&](int j) {
          return minus_product(minus_product(b(i, j), own.first, conjugate(u(j))), own.second,
                               conjugate(q(j)));
        },
        [&](int j, T value) { b(i, j) = value; });
  });
  team.sync();
}

/// One implicit QR step on rows `first` to `last`.
template <class R>
__device__ void sweep(Matrix<R> d, Matrix<R> e, Matrix<Rotation<R>> log, int first, int last) {
  R diagonal = d(first);
  R link = e(first);
  R x = (diagonal - d(last)) + wilkinson_offset((d(last - 1) - d(last)) / 2, e(last - 1));
  R bulge = link;
#pragma unroll 1
  for (int k = first; k < last; ++k) {
    const Two<R> next{d(k + 1), e(k + 1)};
    R r = 0;
    const Rotation<R> rotation = rotation_of(x, bulge, r);
    const auto [c, s] = rotation;
    const R moved = std::fma(s, next.first - diagonal, 2 * c * link);
    if (k > first) e(k - 1) = r;
    if (log.rows > 0) log(k) = rotation;
    d(k) = std::fma(s, moved, diagonal);
    diagonal = std::fma(-s, moved, next.first);
    x = std::fma(c, moved, -link);
    bulge = s * next.second;
    link = c * next.second;
  }
  d(last) = diagonal;
  e(last - 1) = x;
}

template <class T>
struct Eigh {
  using Plan = EighPlan<T>;
  using R = Real<T>;

  Plan plan;
  Operand a, w, v;
  Report status;

  template <class Team>
  __device__ void work(Site<Team>& site) const {
    const int n = plan.n;
    const Matrix<T> matrix = site[plan.matrices].block(0, plan.spare, n, n);
    const Matrix<T> vectors = site[plan.matrices].block(0, 0, plan.has_vectors ? n : 0, n);
    if (site.stage().includes(0)) prepare(site, matrix);
    if (site.stage().is_whole()) {
      diagonalise(site, matrix, vectors);
    } else if (site.stage().includes(0)) {
      return plan.probe.record(site, matrix);
    } else if (!site.keep_if(is_right(site, vectors))) {
      return;
    }

    share(site.team, 0, vectors.rows, [&](int j) { fix_sign(vectors.column(j)); });
    sort(site.team, site[plan.d], false, site[plan.order]);
    site.template store<R>(w, n, 1, [&](const auto& slot, int i, int /*j*/) {
      return times_power_of_two(slot[plan.d](slot[plan.order](i)), slot.note(kExponent));
    });
    site.template store<T>(v, n, n, [&](const auto& slot, int i, int j) {
      return slot[plan.matrices](i, slot[plan.order](j));
    });
    site.report_to(status);
  }

  template <class Team>
  __device__ void prepare(Site<Team>& site, Matrix<T> matrix) const {
    site.load(a, plan.matrices, plan.n, plan.spare);
    bool is_coupled = false;
    each_entry(site.team, plan.n, plan.n, [&](int i, int j) {
      if (i == j) matrix(i, i) = from_parts<T>(real_part(matrix(i, i)));
      if (i <= j) return;
      matrix(j, i) = conjugate(matrix(i, j));
      is_coupled = is_coupled || !is_zero(matrix(i, j));
    });
    is_coupled = any(site.team, is_coupled);
    site.team.sync();
    scale_to_one(site, matrix, is_coupled);  // which could lose a tiny entry of a diagonal matrix
  }

  template <class Team>
  __device__ bool is_right(Site<Team>& site, Matrix<T> vectors) const {
    const Matrix<R> d = site[plan.d];
    plan.probe.record_factor(site, plan.n,
                             [&](int i, int j) { return conjugate(vectors(j, i)) * d(i); });
    return plan.probe.accepts(site, vectors);
  }

  template <class Team>
  __device__ void diagonalise(Site<Team>& site, Matrix<T> matrix, Matrix<T> vectors) const {
    Team& team = site.team;
    const int n = plan.n;
    const Matrix<R> d = site[plan.d];
    const Matrix<R> e = site[plan.e];
    const Matrix<T> taus = site[plan.taus];
#pragma unroll 1
    for (int k = 0; k + 1 < n; ++k) {
      const int left = n - k - 1;
      const Matrix<T> u = matrix.block(k + 1, k, left, 1);
      const Reflector<T> h = make_reflector(team, u);
      if (team.rank() == 0) {
        taus(k) = h.tau;
        e(k) = h.beta;
      }
      reflect_both_sides(team, u, h.tau, matrix.block(k + 1, k + 1, left, left), site[plan.image]);
    }
    share(team, 0, n, [&](int k) { d(k) = real_part(matrix(k, k)); });
    if (team.rank() == 0) e(n - 1) = 0;
    team.sync();
    if (plan.has_vectors) accumulate_below_first(team, vectors, taus);
    const Matrix<Rotation<R>> log = site[plan.log];
    iterate_until_split(
        site, d, e, [&](int first, int last) { sweep(d, e, log, first, last); },
        [&](int first, int last) { rotate_columns(team, vectors, log, first, last); });
  }
};

void solve_hermitian(Queue& queue, const EighTask& task) {
  with_scalar(task.a.dtype(), [&]<class T>(T) {
    using Job = Eigh<T>;
    const Workspace workspace = workspace_for<Job>(queue, task, eigh_suits_cusolver(queue, task.a));
    decompose<Job>(queue, task, workspace, [](const Batch<Job>& batch, const EighTask& part) {
      const DType dtype = compute_type(part.a.dtype());
      batch.around([&] {
        eigh_with_cusolver(batch.queue, batch.memory.view(batch.plan.matrices, dtype),
                           batch.memory.view(batch.plan.d, real_type(dtype)), batch.verdicts);
      })(part.a, part.w, part.v, part.status);
    });
  });
}

}  // namespace

void add_eigh(CudaBackend& table) {
  table.add<EighTask>(solve_hermitian);
  table.add<EigvalshTask>([](Queue& queue, const EigvalshTask& task) {
    solve_hermitian(queue, {.a = task.a, .w = task.w, .status = task.status});
  });
}

}  // namespace lanewise::gpu
