// Cuppen's divide and conquer for a real tridiagonal matrix.
//
// Taking rho = |e| off the two diagonal entries beside a link e leaves two independent halves plus
// a matrix of rank one. In the halves' eigenvectors q1 and q2 the whole is diag(d) + rho z zᵀ,
// where z is the last row of q1 and then ± the first of q2. If u holds the eigenvectors of that,
// those of the whole are diag(q1, q2) u. So the values alone need only the first and last row of
// each q.
#include "backends/cpu/blocked/secular.h"
#include "backends/cpu/blocked/update.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::cpu::LANEWISE_TARGET {
namespace {

/// Lists the positions of d[begin, begin + n) from `begin`, by ascending value and stably. Counting
/// what precedes each value takes no branches, and is little beside the rest of a merge.
template <class Real>
HWY_NOINLINE void sort_positions(const Padded<Real>& d, Index begin, Index n, Index* order) {
  for (Index i = 0; i < vectors_for<Real>(n); ++i) {
    const Vec<Real> own = d.load(begin + i * kLanes<Real>);
    Vec<Real> count = reals<Real>(0);
    for (Index j = 0; j < n; ++j) {
      const Vec<Real> other = reals<Real>(d[begin + j]);
      const Mask<Real> earlier = greater<Real>(columns_of<Real>(i), ints<Real>(j));
      const Mask<Real> precedes = hn::Or(hn::Lt(other, own), hn::And(hn::Eq(other, own), earlier));
      count = count + hn::IfThenElseZero(precedes, reals<Real>(1));
    }
    const Spilled<Tag<Real>> ranks(count);
    for (Index lane = 0, j = i * kLanes<Real>; lane < kLanes<Real> && j < n; ++lane, ++j) {
      order[static_cast<Index>(ranks[lane])] = j;
    }
  }
}

/// A change of basis in which `first` is c first - s second, and `second` is s first + c second.
template <class Real>
struct Rotation {
  Index first, second;
  Real c, s;

  /// Takes the rows of x from the new basis back to the old.
  HWY_INLINE void undo(Rows<Real> x, Index vectors) const {
    for (Index j = 0; j < vectors; ++j) {
      const Vec<Real> a = x.load(first, j).re;
      const Vec<Real> b = x.load(second, j).re;
      x.store(first, j, {hn::MulAdd(reals<Real>(s), b, reals<Real>(c) * a)});
      x.store(second, j, {hn::NegMulAdd(reals<Real>(s), a, reals<Real>(c) * b)});
    }
  }
};

/// The eigenvalues of a range of rows replace its part of d, in no order. Its eigenvectors go into
/// those rows of a workspace, from column 0 on.
template <class Real>
class Solver {
  static constexpr Real kEps = std::numeric_limits<Real>::epsilon();

 public:
  Solver(const Padded<Real>& d, Real* e, Index n, bool whole_vectors, const Team& team)
      : d_(d),
        e_(e),
        whole_vectors_(whole_vectors),
        team_(team),
        u_(n, n),
        secular_(n),
        z_(n),
        order_(n),
        kept_(n),
        deflated_(n),
        rotations_(n) {}

  /// For a range with no negligible link, which is scaled by itself.
  bool solve_unreduced(Index begin, Index end, Rows<Real> q, Rows<Real> spare) {
    if (end - begin == 1) return solve(begin, end, q, spare);
    Real largest = std::abs(d_[end - 1]);
    for (Index i = begin; i < end - 1; ++i) {
      largest = std::max({largest, std::abs(d_[i]), std::abs(e_[i])});
    }
    const Real factor = hn::GetLane(normaliser<Real>(binade(splat(largest))));
    for (Index i = begin; i < end; ++i) d_[i] *= factor;
    for (Index i = begin; i < end - 1; ++i) e_[i] *= factor;
    tolerance_ = 2 * kEps * std::max(largest * factor, Real{0.5});
    const bool converged = solve(begin, end, q, spare);
    for (Index i = begin; i < end; ++i) d_[i] /= factor;
    return converged;
  }

 private:
  struct Deflated {
    Index position;
    Real value;
  };

  bool solve(Index begin, Index end, Rows<Real> q, Rows<Real> spare) {
    if (end - begin <= 2) {
      solve_directly(begin, end - begin, q.from(begin, 0));
      return true;
    }
    const Index middle = begin + round_up((end - begin) / 2, 2);
    const Real rho = std::abs(e_[middle - 1]);
    d_[middle - 1] -= rho;
    d_[middle] -= rho;
    return solve(begin, middle, spare, q) && solve(middle, end, spare, q) &&
           merge(begin, middle - begin, end - begin, q.from(begin, 0),
                 spare.scalars().from(begin, 0));
  }

  /// One or two rows, by Jacobi's rotation.
  void solve_directly(Index i, Index n, Rows<Real> q) const {
    q.data[0] = 1;
    if (n == 1) return;
    const Real half = (d_[i + 1] - d_[i]) / 2;
    const Real link = e_[i];
    const Real radius = std::sqrt(half * half + link * link);
    const Real t = radius < kEps * kEps ? 0 : link / (half + std::copysign(radius, half));
    d_[i] -= t * link;
    d_[i + 1] += t * link;
    const Real c = 1 / std::sqrt(1 + t * t);
    q.data[0] = q.data[q.stride + 1] = c;
    q.data[1] = t * c;
    q.data[q.stride] = -t * c;
  }

  /// Joins the first `top` of n rows to the rest.
  HWY_NOINLINE bool merge(Index begin, Index top, Index n, Rows<Real> q, Scalars<Real> halves) {
    const Real link = e_[begin + top - 1];
    for (Index j = 0; j < top; ++j) z_[j] = halves(top - 1, j);
    for (Index j = top; j < n; ++j) z_[j] = std::copysign(Real{1}, link) * halves(top, j - top);
    sort_positions(d_, begin, n, order_.data());
    const Index rotations = deflate(&d_[begin], n, std::abs(link));
    if (!secular_.solve(std::abs(link))) return false;

    // The roots come first, and then the values that were deflated.
    const Rows<Real> u = u_.rows();
    const Index roots = secular_.size();
    const Index vectors = vectors_for<Real>(n);
    u.clear(n, vectors);
    secular_.store_vectors(u, kept_.data());
    for (Index i = 0; i < roots; ++i) d_[begin + i] = secular_.root(i);
    for (Index i = roots; i < n; ++i) {
      d_[begin + i] = deflated_[i - roots].value;
      u.from(deflated_[i - roots].position, 0).data[i] = 1;
    }
    for (Index i = rotations - 1; i >= 0; --i) rotations_[i].undo(u, vectors);

    // The sign of an eigenvector does not matter.
    const Index bottom = whole_vectors_ ? top : n - 1;
    negated_product(q, halves, u, whole_vectors_ ? top : 1, vectors, top, team_);
    negated_product(q.from(bottom, 0), halves.from(bottom, 0), u.from(top, 0), n - bottom, vectors,
                    n - top, team_);
    return true;
  }

  /// Sets aside each d that is an eigenvalue already: its z is negligible, or a rotation with a
  /// close neighbour can make it zero. The rest are the poles. Returns the number of rotations.
  Index deflate(Real* d, Index n, Real rho) {
    Index deflations = 0;
    Index rotations = 0;
    const auto keep = [&](Index j) HWY_ATTR {
      kept_[secular_.size()] = j;
      secular_.add_pole(d[j], z_[j]);
    };
    secular_.clear();
    Index last = -1;  // neither kept nor deflated yet
    for (Index rank = 0; rank < n; ++rank) {
      const Index j = order_[rank];
      if (rho * std::abs(z_[j]) <= tolerance_) {
        deflated_[deflations++] = {j, d[j]};
        continue;
      }
      if (last >= 0) {
        const Real gap = d[j] - d[last];
        const Real square = z_[last] * z_[last] + z_[j] * z_[j];
        if (gap * std::abs(z_[last] * z_[j]) <= tolerance_ * square) {
          const Real length = std::sqrt(square);
          const Real s = z_[last] / length;
          rotations_[rotations++] = {last, j, z_[j] / length, s};
          deflated_[deflations++] = {last, d[last] + s * s * gap};
          d[j] -= s * s * gap;
          z_[j] = length;
        } else {
          keep(last);
        }
      }
      last = j;
    }
    if (last >= 0) keep(last);
    return rotations;
  }

  const Padded<Real>& d_;
  Real* e_;
  bool whole_vectors_;
  const Team& team_;
  Real tolerance_ = 0;
  Workspace<Real> u_;
  Secular<Real> secular_;
  Scratch<Real> z_;
  Scratch<Index> order_, kept_;
  Scratch<Deflated> deflated_;
  Scratch<Rotation<Real>> rotations_;
};

/// Where the rows from `begin` on reach a link that is negligible beside its two neighbours.
template <class Real>
Index end_of_unreduced(const Real* d, const Real* e, Index begin, Index n) {
  const auto is_negligible = [&](Index i) {
    const Real mean = std::sqrt(std::abs(d[i])) * std::sqrt(std::abs(d[i + 1]));
    return std::abs(e[i]) <= std::numeric_limits<Real>::epsilon() / 2 * mean;
  };
  while (begin + 1 < n && !is_negligible(begin)) ++begin;
  return begin + 1;
}

}  // namespace

template <class Real>
bool solve_tridiagonal(const Padded<Real>& d, Real* e, Index n, const Strided<Real>& vectors,
                       const Team& team) {
  struct Range {
    Index begin, end;
  };
  const Scratch<Range> ranges(n);  // the one that each eigenvalue comes from
  const Workspace<Real> q(n, n);
  const Workspace<Real> spare(n, n);
  Solver<Real> solver(d, e, n, static_cast<bool>(vectors), team);
  for (Index begin = 0, end = 0; begin < n; begin = end) {
    end = end_of_unreduced(d.data(), e, begin, n);
    std::fill(&ranges[begin], &ranges[end], Range{begin, end});
    if (!solver.solve_unreduced(begin, end, q.rows(), spare.rows())) return false;
  }

  const Scratch<Index> order(n);
  const Scratch<Index> ranks(n);
  sort_positions(d, 0, n, order.data());
  std::copy_n(d.data(), n, e);
  for (Index rank = 0; rank < n; ++rank) {
    d[rank] = e[order[rank]];
    ranks[order[rank]] = rank;
  }
  for (Index i = 0; vectors && i < n; ++i) {
    const auto [begin, end] = ranges[i];
    for (Index j = begin; j < end; ++j) vectors(i, ranks[j]) = q.scalars()(i, j - begin);
  }
  return true;
}

template bool solve_tridiagonal(const Padded<float>&, float*, Index, const Strided<float>&,
                                const Team&);
template bool solve_tridiagonal(const Padded<double>&, double*, Index, const Strided<double>&,
                                const Team&);

}  // namespace lanewise::cpu::LANEWISE_TARGET
HWY_AFTER_NAMESPACE();
