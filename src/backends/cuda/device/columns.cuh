// What the decompositions do to whole columns: scale them, sort them and fix their signs.
#pragma once

#include "backends/cuda/device/site.cuh"

namespace lanewise::gpu {

/// Beside entries of order 1, this is far below rounding, and its cube does not underflow.
template <class R>
inline constexpr R kNegligible = sizeof(R) == 4 ? R(0x1p-41) : R(0x1p-330);

/// Calls `visit(part, j, rows)` for each column of x, where `part` is some lanes of the team: more
/// than one if the columns are few, or long and contiguous. A part with no column left keeps in
/// step, with no rows.
template <class Team, class T, class Visit>
__device__ void share_columns(const Team& team, Matrix<T> x, Visit visit) {
  constexpr int kRowsPerLane = 16;
  const int most = std::min(team.size(), int{kWarp});
  const int for_length =
      std::same_as<Team, BlockTeam> && x.row_stride == 1 ? x.rows / kRowsPerLane : 0;
  int log_width = 0;
  for (int wider = 2; wider <= most; wider *= 2, ++log_width) {
    if (wider > for_length && (wider * x.cols > team.size() || wider > x.rows)) break;
  }
  const Lanes part(log_width);
#pragma unroll 1
  for (int first = 0; first < x.cols; first += part.team_of(team.size())) {
    const int j = first + part.team_of(team.rank());
    visit(part, std::min(j, x.cols - 1), j < x.cols ? x.rows : 0);
  }
}

/// The sum over [first, end) that `add(sum, fetch(i))` forms, for every thread of the team. A
/// thread takes Kahan's step after each run of terms, so the error does not grow with their number,
/// and stays below the default cut-off of a rank.
template <int kAhead, class T, class Team, class Fetch, class Add>
__device__ T sum_in_runs(Team& team, int first, int end, Fetch fetch, Add add) {
  const int run = 16 * team.size();
  T total{}, part{};
#pragma unroll 1
  for (int i = first + team.rank(); i < end; i += std::min(run, end - i)) {
    fetching_ahead<kAhead>(i, i + std::min(run, end - i), team.size(), fetch,
                           [&](int /*i*/, auto fetched) { part = add(part, fetched); });
    const T next = total + part;
    part = part - (next - total);
    total = next;
  }
  return sum(team, total);
}

/// Σ term(i) over the first `rows`, for every lane of the part.
template <int kAhead, class Term>
__device__ auto sum_down(const Lanes& part, int rows, Term term) {
  using T = decltype(term(0));
  return sum_in_runs<kAhead, T>(part, 0, rows, term, [](T a, T b) { return a + b; });
}

/// Divides a by the power of two that brings its largest entry near 1, unless `wanted` is false,
/// and notes the exponent. If an entry is not finite, the matrix fails and is zeros from here on.
template <class Team, class T>
__device__ void scale_to_one(Site<Team>& site, Matrix<T> a, bool wanted = true) {
  Largest<T> largest;
  each_entry(site.team, a.rows, a.cols, [&](int i, int j) { largest.see(a(i, j)); });
  largest = largest_of(site.team, largest);
  const bool is_sound = is_finite(largest.value());
  const int exponent = wanted ? largest.exponent() : 0;
  const PowerOfTwo<Real<T>> factor(-exponent);
  each_entry(site.team, a.rows, a.cols,
             [&](int i, int j) { a(i, j) = is_sound ? factor.times(a(i, j)) : T{}; });
  if (site.team.rank() == 0) site.note(kExponent) = exponent;
  site.fail_with(is_sound ? 0 : 1);
}

/// The same for each column on its own.
template <class Team, class T>
__device__ void scale_columns_to_one(Site<Team>& site, Matrix<T> a, Matrix<int> exponents) {
  bool flawed = false;
  share_columns(site.team, a, [&](const Lanes& part, int j, int rows) {
    Largest<T> largest;
    share(part, 0, rows, [&](int i) { largest.see(a(i, j)); });
    largest = largest_of(part, largest);
    const bool is_sound = is_finite(largest.value());
    const PowerOfTwo<Real<T>> factor(-largest.exponent());
    share(part, 0, rows, [&](int i) { a(i, j) = is_sound ? factor.times(a(i, j)) : T{}; });
    if (part.rank() == 0 && rows > 0) exponents(j) = largest.exponent();
    flawed = flawed || !is_sound;
  });
  site.fail_with(any(site.team, flawed) ? 1 : 0);
}

/// Sets order(k) to the position of the k-th value. It is a permutation whatever the values are.
template <class Team, class R>
__device__ void sort(Team& team, Matrix<R> values, bool descending, Matrix<int> order) {
  const auto key = [&](int i) {
    constexpr Bits<R> kSign = Bits<R>{1} << (8 * sizeof(R) - 1);
    const auto bits = same_bits<Bits<R>>((descending ? -values(i) : values(i)) + R{0});
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  };
  share(team, 0, values.rows, [&](int j) {
    const Bits<R> own = key(j);
    int place = 0;
    for (int i = 0; i < values.rows; ++i) place += key(i) < own || (key(i) == own && i < j) ? 1 : 0;
    order(place) = j;
  });
  team.sync();
}

/// Turns a vector as EighTask's sign rule asks, by one thread, and returns the factor that did it.
template <class Int, class Get, class Set>
__device__ auto fix_sign(Int length, Get get, Set set) {
  using T = decltype(get(0));
  using R = Real<T>;
  constexpr R kEps = std::numeric_limits<R>::epsilon();
  R largest = 0;
  for (Int i = 0; i < length; ++i) largest = std::fmax(largest, modulus(get(i)));
  Int lead = 0;
  while (modulus(get(lead)) < largest * (1 - 8 * kEps)) ++lead;
  R size = modulus(get(lead));
  const T turn = divide_parts(conjugate(get(lead)), size);
  for (Int i = 0; i < length; ++i) {
    if (i == lead) continue;
    const T turned = get(i) * turn + T{};  // which leaves no -0
    set(i, turned);
    // The lead must win however a complex modulus is rounded.
    size = std::max(size, modulus(turned) * (kIsComplex<T> ? 1 + 3 * kEps : 1));
  }
  set(lead, from_parts<T>(size));
  return turn;
}

template <class T>
__device__ T fix_sign(Matrix<T> column) {
  return fix_sign(
      column.rows, [&](int i) { return column(i); }, [&](int i, T value) { column(i) = value; });
}

}  // namespace lanewise::gpu
