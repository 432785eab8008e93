#include "backends/cpu/large_schur.h"

#define LANEWISE_PLAIN on_host
#define LANEWISE_PLAIN_FUSES false  // this file may not use the instruction, and the call is slow
#define LANEWISE_INLINE inline
#include "backends/cpu/triangular_chunk.h"
#include "backends/cpu/vendor.h"

namespace lanewise::on_host {
namespace {

using cpu::Strided;

template <class T>
T value_of(Pack<T> pack) {
  if constexpr (kIsComplex<T>) {
    return {pack.re, pack.im};
  } else {
    return pack.re;
  }
}

template <class T>
void store(Tile<T> from, const Strided<T>& to) {
  for (Index i = 0; i < to.rows; ++i) {
    for (Index j = 0; j < to.cols; ++j) to(i, j) = value_of(from(i, j));
  }
}

template <class T>
void load(const Strided<const T>& from, Tile<T> to) {
  assign(to, from.rows, from.cols, [&](Index i, Index j) { return splat(from.value(i, j)); });
}

/// Does what `decompose_by_qr` does. If LAPACK fails it returns false, with nothing changed.
template <class T>
bool decompose_by_lapack(SoleThread& team, const SchurSpace<T>& space, SchurGoal goal) {
  const int n = space.n;
  const Index room = cpu::vendor_room(n, n);
  const Scratch<T> memory((space.has_vectors() ? 2 : 1) * room + 2 * n);
  T* const w = memory.data();
  const auto a = Strided<T>::row_major(w + 2 * n, n, n, n).transposed();
  const auto v =
      Strided<T>::row_major(space.has_vectors() ? a.data + room : nullptr, n, n, n).transposed();
  store(space.h, a);

  if (goal != SchurGoal::eigenpairs) {
    if (!cpu::vendor_schur(dtype_of<T>, a.data, n, v.data)) return false;
    assign(space.h, n, n, [&](Index i, Index j) { return splat(i > j + 1 ? T{0} : a(i, j)); });
    assign(space.z, n, n, [&](Index i, Index j) { return splat(v(i, j)); });
    if (goal == SchurGoal::factors) return true;
    for (int i = 1; i < n; ++i) {
      if (abs1(space.h(i, i - 1)) <= kNegligibleEntry<RealOf<T>>) space.h(i, i - 1) = splat(T{0});
    }
    read_eigenvalues(team, space);
    make_triangular(team, space);
    return true;
  }

  if (!cpu::vendor_eig(dtype_of<T>, a.data, n, w, v.data)) return false;
  for (int j = 0; j < n; ++j) {
    space.w[j] = as_complex(splat(w[j]));
    if constexpr (!kIsComplex<T>) space.w[j].im = w[n + j];
  }
  for (int i = 0; i < (v ? n : 0); ++i) {
    const RealOf<T> factor = space.z(i, i).re;  // before v, which may be z, is written
    for (int j = 0; j < n; ++j) {
      Pack<ComplexOf<T>> entry = as_complex(splat(v(i, j)));
      // The second vector of a pair is set later, from the first.
      if (!kIsComplex<T> && space.w[j].im > 0) entry.im = std::real(v(i, j + 1));
      space.v(i, j) = scale(entry, factor);
    }
  }
  return true;
}

template <class T>
void solve_chunk(const GeneralTask& task, const cpu::Chunk& chunk, bool by_lapack) {
  const auto a = chunk.of<T>(task.a);
  const SchurResults<T> results(task, chunk);
  const SchurStorage<T> storage(a.rows, task.goal, static_cast<bool>(task.vectors));
  const SchurSpace<T>& space = storage.space();
  SoleThread team{.polls = true};
  for (Index matrix = 0; matrix < chunk.count; ++matrix) {
    const auto fill = [&] { load<T>(a.from(matrix), space.h); };
    const bool solved =
        solve_general(team, space, task.goal, fill, [&](bool has_isolated, RealOf<T> size) {
          return (by_lapack && decompose_by_lapack(team, space, task.goal)) ||
                 decompose_by_qr(team, space, task.goal, has_isolated, size);
        });
    results.store(space, matrix, 1, solved,
                  [](auto from, auto to, Index at) { store(from, to.from(at)); });
  }
}

}  // namespace
}  // namespace lanewise::on_host

namespace lanewise::cpu {

void large_schur(const GeneralTask& task, const Chunk& chunk) {
  with_compute_type(task.a.dtype(),
                    [&]<class T>(T) { on_host::solve_chunk<T>(task, chunk, false); });
}

void large_triangular(const TriangularTask& task, const Chunk& chunk) {
  with_compute_type(task.x.dtype(), [&]<class Given>(Given) {
    using T = ComplexOf<Given>;
    on_host::solve_triangular_chunk<T>(
        task, chunk, 1, [](auto from, Index at, auto to) { on_host::load<T>(from.from(at), to); },
        [](auto from, auto to, Index at) { on_host::store(from, to.from(at)); });
  });
}

void large_schur_by_lapack(const GeneralTask& task, const Chunk& chunk) {
  with_compute_type(task.a.dtype(),
                    [&]<class T>(T) { on_host::solve_chunk<T>(task, chunk, true); });
}

}  // namespace lanewise::cpu
