#include "backends/cpu/vendor.h"

#include <atomic>
#include <climits>
#include <memory>
#include <mutex>
#include <optional>

#include "backends/cpu/blas.h"
#include "backends/cpu/cutoffs.h"
#include "core/batch.h"
#include "core/cpus.h"
#include "core/memory.h"
#include "core/overlap.h"
#include "os/os.h"

namespace lanewise::cpu {
namespace {

/// Held during each call. OpenBLAS stops its threads at a fork, and hangs if they are in use.
std::mutex in_use;

bool may_use_blas(Index shortest_side, Index longest_side, const Team& team,
                  Index least_side = cutoffs::kVendor) {
  return shortest_side >= least_side && longest_side <= INT_MAX &&
         team.threads >= available_cpus() && !blas().name.empty();
}

/// A matrix as BLAS sees it.
struct ColumnMajor {
  char trans;
  int stride;

  static std::optional<ColumnMajor> of(const ConstView& x) {
    const bool as_stored = x.row_stride() == 1 && !x.is_conjugated();
    const Index stride = as_stored ? x.col_stride() : x.row_stride();
    if (!as_stored && x.col_stride() != 1) return {};
    if (stride < (as_stored ? x.rows() : x.cols()) || stride > INT_MAX) return {};
    return ColumnMajor{as_stored ? 'N' : x.is_conjugated() ? 'C' : 'T', static_cast<int>(stride)};
  }
};

template <class T>
void run_gemm(const MatmulTask& task, ColumnMajor a, ColumnMajor b, ColumnMajor c,
              const Team& team) {
  // A slab at a time, of about a second's work on one core, so that Ctrl-C is answered.
  constexpr Index kSlabWork = Index{1} << 35;
  constexpr Index kNarrowestSlab = 1024;
  const Index slab = std::max(kNarrowestSlab, kSlabWork / task.a.rows() / task.a.cols());
  const Index slabs = divide_up(task.c.cols(), slab);
  const auto m = static_cast<int>(task.a.rows());
  const Index k = task.a.cols();
  const Index depth = std::max(kNarrowestSlab, kSlabWork / m / std::min(slab, task.c.cols()));
  T alpha = static_cast<RealOf<T>>(task.alpha.real());
  if constexpr (kIsComplex<T>) alpha = static_cast<T>(task.alpha);
  const Index count = element_count(task.c.batch_shape()) * slabs;
  parallel_for({1, team.interrupted}, count, [&](Index item) {
    const Index first = item % slabs * slab;
    const auto n = static_cast<int>(std::min(slab, task.c.cols() - first));
    const auto start = [&](const auto& x, Index column) {
      return x.template data_as<T>() + matrix_offset(x, item / slabs) + column * x.col_stride();
    };
    parallel_for({}, divide_up(k, depth), [&](Index part) {
      const Index done = part * depth;
      const auto length = static_cast<int>(std::min(depth, k - done));
      const T beta = task.add || done > 0 ? 1 : 0;
      const std::scoped_lock lock(in_use);
      blas().gemm[static_cast<std::size_t>(dtype_of<T>)](
          &a.trans, &b.trans, &m, &n, &length, &alpha, start(task.a, done), &a.stride,
          start(task.b, first) + done * task.b.row_stride(), &b.stride, &beta, start(task.c, first),
          &c.stride);
    });
  });
}

/// Enough for each array of syevd and heevd, with room for blocks of 64 columns. LAPACK's own
/// answer comes as a float, which can round it down.
Index eigh_workspace(Index n, bool with_vectors) { return (with_vectors ? 2 * n * n : 0) + 80 * n; }

/// The same for gesdd.
Index svd_workspace(Index m, Index n, Index vectors) {
  return (vectors > 0 ? std::max(5 * n * n, 2 * (m + n) * n) : 0) + 80 * (m + n);
}

/// The same for gees and geevx, whose blocks of vectors have up to 128 columns, twice.
Index schur_workspace(Index n) { return 260 * n + 8192; }

}  // namespace

const Blas& blas() {
  // No lock around the loading: Python's takes the GIL, which a thread waiting here might hold.
  static std::atomic<const Blas*> loaded{nullptr};
  const Blas* table = loaded;
  if (table != nullptr) return *table;
  auto fresh = std::make_unique<const Blas>(load_blas());
  if (!loaded.compare_exchange_strong(table, fresh.get())) return *table;
  const auto release = [] { in_use.unlock(); };
  os::at_fork([] { in_use.lock(); }, release, release);
  return *fresh.release();
}

bool try_vendor_matmul(const MatmulTask& given, const Team& team) {
  const auto [shortest, longest] = std::minmax({given.a.rows(), given.a.cols(), given.b.cols()});
  // BLAS takes an alpha of zero as leave to skip the operands, NaN and all.
  if (given.alpha == 0.0 || (given.add && !same_elements(given.add, given.c))) return false;
  if (is_half(given.a.dtype()) || is_half(given.b.dtype()) || is_half(given.c.dtype()))
    return false;
  const bool occupies_team =
      team.threads > 1 && element_count(given.c.batch_shape()) >= team.threads;
  if (occupies_team && shortest < cutoffs::kVendorBatched) return false;
  if (!may_use_blas(shortest, longest, team)) return false;

  const MatmulTask task = given.c.row_stride() == 1 ? given : transposed(given);
  const auto a = ColumnMajor::of(task.a);
  const auto b = ColumnMajor::of(task.b);
  const auto c = ColumnMajor::of(task.c);
  if (!a || !b || !c || c->trans != 'N') return false;
  with_compute_type(task.c.dtype(), [&]<class T>(T) { run_gemm<T>(task, *a, *b, *c, team); });
  return true;
}

bool vendor_lu_pays(Index m, Index n, const Team& team) {
  return team.threads >= cutoffs::kVendorLuThreads &&
         may_use_blas(std::min(m, n), std::max(m, n), team);
}

void vendor_lu(DType dtype, void* a, Index m, Index n, std::int32_t* pivots) {
  const auto rows = static_cast<int>(m);
  const auto cols = static_cast<int>(n);
  int info = 0;
  const std::scoped_lock lock(in_use);
  blas().getrf[static_cast<std::size_t>(dtype)](&rows, &cols, a, &rows, pivots, &info);
}

bool vendor_eigh_pays(Index n, const Team& team) {
  return n >= cutoffs::kVendorEigh && may_use_blas(n, eigh_workspace(n, true), team);
}

bool vendor_eigh(DType dtype, void* a, Index n, void* w, bool with_vectors) {
  const char job = with_vectors ? 'V' : 'N';
  const auto order = static_cast<int>(n);
  const auto size = static_cast<int>(eigh_workspace(n, with_vectors));
  const int integer_size = 5 * order + 3;
  const ScratchBytes work(size + n, size_of(dtype));  // as in `vendor_room`
  const ScratchBytes real_work(is_complex(dtype) ? size : 0, size_of(real_type(dtype)));
  const Scratch<int> integer_work(integer_size);
  const auto precision = static_cast<std::size_t>(real_type(dtype));
  int info = 0;
  const std::scoped_lock lock(in_use);
  if (is_complex(dtype)) {
    blas().heevd[precision](&job, "L", &order, a, &order, w, work.data(), &size, real_work.data(),
                            &size, integer_work.data(), &integer_size, &info, 1, 1);
  } else {
    blas().syevd[precision](&job, "L", &order, a, &order, w, work.data(), &size,
                            integer_work.data(), &integer_size, &info, 1, 1);
  }
  return info == 0;
}

bool vendor_svd_pays(Index m, Index n, Index vectors, const Team& team) {
  // Of a long matrix, most of the work is a QR, where ours is the faster.
  return n >= (m < 2 * n ? cutoffs::kVendor : cutoffs::kVendorSvd) &&
         may_use_blas(n, std::max(m * vectors, svd_workspace(m, n, n)), team);
}

bool vendor_svd(DType dtype, void* a, Index m, Index n, void* s, void* u, Index vectors, void* vh) {
  const char job = vectors == 0 ? 'N' : vectors == n ? 'S' : 'A';
  const auto rows = static_cast<int>(m);
  const auto cols = static_cast<int>(n);
  const auto size = static_cast<int>(svd_workspace(m, n, vectors));
  const ScratchBytes work(size + m, size_of(dtype));  // as in `vendor_room`
  const ScratchBytes real_work(is_complex(dtype) ? size : 0, size_of(real_type(dtype)));
  const Scratch<int> integer_work(8 * n);
  const auto precision = static_cast<std::size_t>(real_type(dtype));
  int info = 0;
  const std::scoped_lock lock(in_use);
  if (is_complex(dtype)) {
    blas().complex_gesdd[precision](&job, &rows, &cols, a, &rows, s, u, &rows, vh, &cols,
                                    work.data(), &size, real_work.data(), integer_work.data(),
                                    &info, 1);
  } else {
    blas().gesdd[precision](&job, &rows, &cols, a, &rows, s, u, &rows, vh, &cols, work.data(),
                            &size, integer_work.data(), &info, 1);
  }
  return info == 0;
}

bool vendor_schur_pays(Index n, const Team& team) {
  return may_use_blas(n, n * n, team, cutoffs::kLanes + 1);
}

bool vendor_schur(DType dtype, void* a, Index n, void* z) {
  const auto order = static_cast<int>(n);
  const auto size = static_cast<int>(schur_workspace(n));
  const ScratchBytes work(size + n, size_of(dtype));  // as in `vendor_room`
  const ScratchBytes w(n, size_of(dtype)), reals(n, size_of(real_type(dtype)));
  const auto precision = static_cast<std::size_t>(real_type(dtype));
  int sorted = 0, info = 0;
  const std::scoped_lock lock(in_use);
  if (is_complex(dtype)) {
    blas().complex_gees[precision]("V", "N", nullptr, &order, a, &order, &sorted, w.data(), z,
                                   &order, work.data(), &size, reals.data(), nullptr, &info, 1, 1);
  } else {
    blas().gees[precision]("V", "N", nullptr, &order, a, &order, &sorted, w.data(), reals.data(), z,
                           &order, work.data(), &size, nullptr, &info, 1, 1);
  }
  return info == 0;
}

bool vendor_eig(DType dtype, void* a, Index n, void* w, void* v) {
  const auto order = static_cast<int>(n);
  const auto size = static_cast<int>(schur_workspace(n));
  const ScratchBytes work(size + n, size_of(dtype));  // as in `vendor_room`
  const Scratch<double> scale(n), unused(n), more_work(2 * n);
  const auto precision = static_cast<std::size_t>(real_type(dtype));
  int low = 0, high = 0, info = 0;
  const auto call = [&](auto* geevx, auto... values) {
    const std::scoped_lock lock(in_use);
    geevx("P", "N", v != nullptr ? "V" : "N", "N", &order, a, &order, values..., unused.data(),
          &order, v != nullptr ? v : unused.data(), &order, &low, &high, scale.data(),
          unused.data(), unused.data(), unused.data(), work.data(), &size, more_work.data(), &info,
          1, 1, 1, 1);
  };
  if (is_complex(dtype)) {
    call(blas().complex_geevx[precision], w);
  } else {
    call(blas().geevx[precision], w, static_cast<std::byte*>(w) + n * size_of(dtype));
  }
  return info == 0;
}

}  // namespace lanewise::cpu
