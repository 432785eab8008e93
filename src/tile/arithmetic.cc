#include "tile/arithmetic.h"

#include <cmath>

namespace lanewise {
namespace {

using F = EntryFunction;

/// Some entries of a result, which one instruction will compute.
struct Share {
  std::vector<int> places;
  std::vector<Entry> x, y;

  void add(int place, Entry first, Entry second = kZero) {
    places.push_back(place);
    x.push_back(first);
    y.push_back(second);
  }

  void compute(Arithmetic& arithmetic, F function, std::vector<Entry>& results) const {
    const auto count = static_cast<int>(places.size());
    if (count == 0) return;
    const Plane found = arithmetic.map(function, {{count, 1, x}, {count, 1, y}});
    for (int k = 0; k < count; ++k) results[places[k]] = found[k];
  }
};

float weight_at(const Weights& weights, const Plane& x, int number) {
  const int height = number % x.cols - number / x.cols;
  return height < 0 ? weights.below : height > 0 ? weights.above : weights.diagonal;
}

}  // namespace

Plane Arithmetic::where(const Plane& condition, const Plane& x, const Plane& y) {
  if (x.is_zero() && y.is_zero()) return x;
  const auto known = values_of(condition);
  if (!known) return map(F::where, {condition, x, y});
  return Plane::of(x.rows, x.cols,
                   [&](int i, int j) { return ((*known)[i * x.cols + j] != 0 ? x : y)(i, j); });
}

Plane Arithmetic::map(F function, std::initializer_list<Plane> operands) {
  if (function == F::maximum) {  // of two constants, as in the union of two masks from indexing
    const Plane& x = operands.begin()[0];
    const Plane& y = operands.begin()[1];
    const auto first = values_of(x);
    if (const auto second = first ? values_of(y) : first) {
      return Plane::of(x.rows, x.cols, [&](int i, int j) {
        const double own = (*first)[i * x.cols + j];
        return (own > (*second)[i * x.cols + j] || std::isnan(own) ? x : y)(i, j);
      });
    }
  }
  const Plane to = block(operands.begin()->rows, operands.begin()->cols);
  emit({.function = function, .rows = to.size()}, {&to, 1},
       std::span(operands).first(arity(function)));
  return to;
}

Plane Arithmetic::multiply(const Plane& x, const Plane& y) {
  return x.is_zero() || y.is_zero() ? Plane{x.rows, x.cols} : map(F::multiply, {x, y});
}

Planes Arithmetic::multiply(const Planes& x, const Planes& y) {
  return {add(multiply(x.re, y.re), multiply(x.im, y.im), -1),
          add(multiply(x.re, y.im), multiply(x.im, y.re))};
}

Plane Arithmetic::combine(const Plane& x, const Weights& u, const Plane& y, const Weights& v) {
  // Signs are left for the sum to see to.
  const auto scaled = [&](const Plane& term, const Weights& weights) {
    std::vector<Entry> entries(x.size());
    Share multiples;
    for (int e = 0; e < x.size(); ++e) {
      const float size = std::abs(weight_at(weights, x, e));
      if (size != 0) entries[e] = term[e];
      if (size != 1 && entries[e] != kZero) multiples.add(e, term[e], number(size, 1, 1)[0]);
    }
    multiples.compute(*this, F::multiply, entries);
    return entries;
  };
  if (u == v && u == Weights{u.below, u.below, u.below} && std::abs(u.below) < 1 && !y.is_zero()) {
    return combine(add(x, y), u, {}, {});
  }
  const std::vector<Entry> first = scaled(x, u);
  const std::vector<Entry> second = scaled(y, v);
  std::vector<Entry> results(x.size());
  Share sums, differences;
  std::vector<int> negated;
  for (int e = 0; e < x.size(); ++e) {
    const bool first_falls = weight_at(u, x, e) < 0;
    const bool second_falls = weight_at(v, x, e) < 0;
    if (first[e] == kZero || second[e] == kZero) {
      results[e] = first[e] + second[e];
      if (results[e] != kZero && (first[e] == kZero ? second_falls : first_falls))
        negated.push_back(e);
    } else if (first_falls == second_falls) {
      sums.add(e, first[e], second[e]);
      if (first_falls) negated.push_back(e);
    } else {
      differences.add(e, first_falls ? second[e] : first[e], first_falls ? first[e] : second[e]);
    }
  }
  sums.compute(*this, F::add, results);
  differences.compute(*this, F::subtract, results);
  Share negatives;
  for (const int e : negated) negatives.add(e, results[e]);
  negatives.compute(*this, F::negative, results);
  return Plane::of(x.rows, x.cols, [&](int i, int j) { return results[i * x.cols + j]; });
}

Plane Arithmetic::product(const Plane& a, const Plane& b, double alpha, const Plane& add) {
  if (a.is_zero() || b.is_zero()) return add.is_zero() ? Plane{a.rows, b.cols} : add;
  const Plane c = block(a.rows, b.cols);
  // The kernel's blocks are taller than they are wide.
  const bool turns = c.rows < c.cols && c.rows < 3;
  const auto shown = [&](const Plane& x) { return turns ? x.transposed() : x; };
  std::vector<Plane> read{turns ? b.transposed() : a, turns ? a : b.transposed()};
  if (!add.is_zero()) read.push_back(shown(add));
  const Plane written = shown(c);
  emit({.kind = Instruction::Kind::product,
        .rows = written.rows,
        .cols = written.cols,
        .depth = a.cols,
        .adds = !add.is_zero(),
        .alpha = alpha},
       {&written, 1}, read);
  return c;
}

Planes Arithmetic::product(const Planes& a, const Planes& b, std::complex<double> alpha) {
  const double size = alpha.imag() == 0 ? alpha.real() : 1;
  Planes c;
  c.re = product(a.im, b.im, -size, product(a.re, b.re, size));
  c.im = product(a.im, b.re, size, product(a.re, b.im, size));
  if (alpha.imag() == 0) return c;
  return multiply(
      c, {number(alpha.real(), c.re.rows, c.re.cols), number(alpha.imag(), c.re.rows, c.re.cols)});
}

Plane Arithmetic::sum(const Plane& x, const Extents& from, const Extents& to) {
  // With the kept axes down and the summed ones across, it is a product with ones.
  Window kept = whole(from);
  Window summed = kept;
  kept.shape = to;
  for (int axis = 0; axis < kMaxItemRank; ++axis) summed.shape[axis] /= to[axis];
  const Plane terms = Plane::of(to.size(), summed.shape.size(), [&](int i, int j) {
    return x[static_cast<int>(kept.source(i) + summed.source(j))];
  });
  Plane sums = product(terms, number(1, terms.cols, 1));
  return {static_cast<int>(to.rows()), static_cast<int>(to.cols()), std::move(sums.entries)};
}

Plane Arithmetic::scatter_add(const Plane& x, std::span<const double> indices, Index rows,
                              Index cols) {
  std::vector<Plane> layers;  // each has at most one term for each place
  std::vector<std::size_t> terms(rows * cols);
  for (int e = 0; e < x.size(); ++e) {
    if (!(indices[e] >= 0 && indices[e] < static_cast<double>(rows * cols)) || x[e] == kZero)
      continue;
    const auto place = static_cast<Index>(indices[e]);
    if (terms[place] == layers.size()) {
      layers.push_back(
          {static_cast<int>(rows), static_cast<int>(cols), std::vector(rows * cols, kZero)});
    }
    layers[terms[place]++].entries[place] = x[e];
  }
  Plane total{static_cast<int>(rows), static_cast<int>(cols)};
  for (const Plane& layer : layers) total = add(total, layer);
  return total;
}

Plane Arithmetic::contiguous(const Plane& x) {
  const std::optional<Placed> steps = placed(x);
  return steps && steps->row_step == x.cols && steps->col_step == 1 ? x : map(F::copy, {x});
}

}  // namespace lanewise
