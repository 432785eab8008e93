// Random calls, with random shapes, strides and special values, beside the reference back end.
#include <algorithm>

#include "support/fixtures.h"
#include "support/residuals.h"

namespace lanewise::test {
namespace {

/// The cases are dealt into this many tests, so that they can run side by side.
constexpr Index kHands = 8;

struct Case {
  Problem problem;
  Setting setting;
};

/// Mostly small, which keeps a case cheap, and now and then zero.
Index draw_length(Random& random) {
  const std::vector<Index>& sizes = platform().sizes;
  if (random.below(100) == 0) return 0;
  const Index length = std::min(random.pick(sizes), random.pick(sizes));
  return random.below(8) == 0 ? length : std::min(length, random.pick(sizes));
}

Shape draw_batch(Random& random, Index limit) {
  Shape batch;
  for (Index rank = random.below(4); rank > 0; --rank) {
    batch.push_back(random.below(200) == 0 ? 0 : 1 + random.below(limit));
    limit /= std::max<Index>(batch[-1], 1);
  }
  return batch;
}

/// Gives each input a part of `batch`, and the problem the batch that they broadcast to.
void broadcast(Problem& problem, const Shape& batch, Random& random) {
  const std::size_t whole = random.below(problem.recipe.flags.add ? 2 : std::ssize(problem.inputs));
  problem.batch = batch;
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    Shape own = batch;
    if (i != whole && random.below(2) == 0) {
      // NOLINTNEXTLINE(modernize-loop-convert): the iterators of a Shape are read-only
      for (int axis = 0; axis < own.size(); ++axis)
        own[axis] = random.below(2) == 0 ? 1 : own[axis];
      if (!own.empty() && random.below(2) == 0) own.erase(0);
    }
    Stack& input = problem.inputs[i];
    input.shape = own.followed_by({input.shape[-2], input.shape[-1]});
    input.matrices.resize(element_count(own), input.matrices.front());
  }
}

/// Puts a special value into one entry that is read, or zeros into a column.
void spike(Matrix& a, const Problem& problem, Random& random) {
  const Recipe& recipe = problem.recipe;
  const Limits range = limits(recipe.dtype);
  const Index i = random.below(a.rows());
  const Index j = random.below(a.cols());
  const std::array specials = {
      kNan, kInfinity, 0.0, range.smallest(), range.smallest_normal / 2, range.largest / 64};
  // Without pivoting, a tiny or huge entry leaves nothing but rounding errors to compare.
  const std::size_t count = !problem.operation->takes_extremes ? 2 : recipe.flags.pivot ? 6 : 3;
  const double value =
      random.pick(std::span(specials).first(count)) * (random.below(2) == 0 ? 1 : -1);
  a.for_each([&](Index row, Index col, Value& entry) {
    if (col == j && (row == i || value == 0) && !std::isnan(entry.real())) entry = value;
  });
}

Case draw_case(Random& random) {
  const Operation& operation = operations()[random.below(std::ssize(operations()))];
  const Extents extents{draw_length(random), draw_length(random), draw_length(random)};
  const Recipe recipe{random.pick(platform().dtypes), random.pick(operation.variants), extents};
  const Shape batch = draw_batch(random, extents.n <= 8 ? 20 : extents.n <= 18 ? 10 : 3);
  // Special values go into benign matrices, so that no outcome hangs on a rounding.
  const bool special = random.below(2) == 0;
  std::array kind = {special ? Kind::benign : random.pick(kKinds)};
  // Nor may `info`: a wide matrix's pivots are those of its leading square, which is worse still.
  if (kind[0] == Kind::condition_worst && operation.name == "lu_factor" &&
      extents.rows < extents.n) {
    kind[0] = Kind::condition_root;
  }
  Case drawn{
      Problem::sample(operation, recipe, std::max<Index>(element_count(batch), 1), random, kind),
      {}};
  auto& [problem, setting] = drawn;
  broadcast(problem, batch, random);

  Stack& target = problem.inputs[random.below(std::ssize(problem.inputs))];
  for (Matrix& matrix : target.matrices) {
    const bool fits = special && target.dtype != DType::int32 && !matrix.values().empty();
    if (fits && random.below(3) == 0) spike(matrix, problem, random);
  }

  setting = {.layouts = {}, .silent = true, .threads = 1 + static_cast<int>(random.below(3))};
  const bool plain = random.below(3) == 0;
  for (int i = 0; i < 5; ++i) {
    const Layout odd = random.below(3) == 0 ? Layout::scrambled : random.pick(kLayouts);
    setting.layouts.push_back(plain ? Layout::contiguous : odd);
  }
  const std::size_t input = random.below(std::ssize(problem.inputs));
  const auto [dtype, rows, cols] = problem.outputs().front();
  if (problem.inputs[input].dtype == dtype && random.below(3) == 0 &&
      problem.inputs[input].shape == batch.followed_by({rows, cols}) &&
      setting.layouts[input] != Layout::conjugated) {
    setting.overwrite = input;
  }
  return drawn;
}

bool is_finite(Value entry) { return std::isfinite(entry.real()) && std::isfinite(entry.imag()); }

bool is_finite(const Matrix& a) {
  return std::ranges::all_of(a.values(), [](Value entry) { return is_finite(entry); });
}

bool has_infinity(const Matrices& matrices) {
  return std::ranges::any_of(matrices, [](const Matrix& a) {
    return std::ranges::any_of(a.values(), [](Value entry) { return std::isinf(entry.real()); });
  });
}

/// The largest difference between entries that are finite in both, over what rounding explains.
/// Only a benign matrix with one special value comes to this, so the bound can be generous.
double entrywise_ratio(const Matrix& found, Matrix wanted, DType dtype, double least_size) {
  double size = least_size;
  double error = 0;
  wanted.for_each([&](Index i, Index j, Value entry) {
    if (!is_finite(entry) || !is_finite(found(i, j))) return;
    size = std::max(size, std::abs(entry));
    error = std::max(error, std::abs(found(i, j) - entry));
  });
  const Limits range = limits(dtype);
  const double relative = 2 * range.eps + std::sqrt(limits(compute_type(dtype)).eps);
  return error / (relative * size + range.smallest_normal);
}

/// The ratio of a pencil is for a well-conditioned b. With any other, only luck meets it.
bool is_ill_conditioned_pencil(const Flags& flags, const Matrices& in) {
  return flags.generalised && condition(hermitian(in[1], flags.triangle)) > 1e3;
}

/// Why the result at one position does not do, given the reference's; empty if it does.
std::string disagreement(const Problem& problem, const Outcome& found, const Outcome& expected,
                         Index position) {
  const Operation& operation = *problem.operation;
  const Matrices in = problem.at(position);
  const Matrices out = found.at(position);
  const Matrices wanted = expected.at(position);
  const bool is_product = operation.is_product();
  const auto alike = [](Value x, Value y) { return is_finite(x) == is_finite(y); };
  if (is_product && !std::ranges::equal(out[0].values(), wanted[0].values(), alike)) {
    return "other entries are finite";
  }

  // In elimination, whether infinity turns into NaN or zero depends on the order of operations.
  const bool infinite = has_infinity(in);
  if (!infinite) {
    if (!found.info.empty() && found.info[position] != expected.info[position]) {
      return "info is " + std::to_string(found.info[position]) + ", not " +
             std::to_string(expected.info[position]);
    }
    const double ratio = operation.ratio(problem.recipe, in, out);
    if (ratio < operation.threshold) return "";
    if (operation.ratio(problem.recipe, in, wanted) < operation.threshold &&
        !is_ill_conditioned_pencil(problem.recipe.flags, in)) {
      return "the ratio is " + std::to_string(ratio);
    }
  }

  // No ratio can judge this result, so it must be the reference's. Pivots come after the factors,
  // and those that follow an infinite one may differ, and the rows with them.
  for (std::size_t i = out.size(); i-- > 0;) {
    const DType dtype = found.outputs[i].dtype;
    if (dtype == DType::int32 && out[i] != wanted[i]) return infinite ? "" : "the pivots differ";
    if (!infinite && is_finite(out[i]) != is_finite(wanted[i])) return "only one result is finite";
    // The terms of a product are of order 1, and may cancel.
    if (entrywise_ratio(out[i], wanted[i], dtype, is_product ? 1 : 0) > 1) {
      return "the finite entries of output " + std::to_string(i) + " differ";
    }
  }
  return "";
}

using Differential = testing::TestWithParam<std::tuple<const Backend*, Index>>;

TEST_P(Differential, RandomCallsAgreeWithTheReference) {
  const auto [backend, hand] = GetParam();
  for (Index number = hand; number < platform().random_cases && !HasFailure(); number += kHands) {
    Random random(number);
    const auto [problem, setting] = draw_case(random);
    const Outcome found = run(*backend, problem, setting);
    const Outcome expected = run(find_backend("reference"), problem, {.silent = true});
    for (Index position = 0; position < problem.count(); ++position) {
      ASSERT_EQ(disagreement(problem, found, expected, position), "")
          << "case " << number << ", " << problem << ", matrix " << position << ", layouts "
          << testing::PrintToString(setting.layouts) << "\nfirst input: " << problem.at(position)[0]
          << "\nfound: " << found.at(position)[0] << "\nreference: " << expected.at(position)[0];
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Differential,
                         testing::Combine(testing::ValuesIn(platform().backends),
                                          testing::Range<Index>(0, kHands)),
                         [](const auto& test) {
                           return name_of(*std::get<0>(test.param)) + "_" +
                                  std::to_string(std::get<1>(test.param));
                         });

}  // namespace
}  // namespace lanewise::test
