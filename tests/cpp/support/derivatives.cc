#include "support/derivatives.h"

#include "support/rows.h"

namespace lanewise::test {
namespace {

DType wide(DType dtype) {
  if (dtype == DType::int32) return dtype;
  return is_complex(dtype) ? DType::complex128 : DType::float64;
}

template <class Make>
Pullback with_cotangents(const Problem& problem, Make make) {
  Pullback pullback{problem, {}};
  for (const OutputSpec& output : problem.outputs()) {
    Stack stack{output.dtype, problem.batch.followed_by({output.rows, output.cols}), {}};
    for (Index i = 0; i < problem.count(); ++i) stack.matrices.push_back(make(output));
    pullback.cotangents.push_back(std::move(stack));
  }
  return pullback;
}

/// Re Σ conj(a) b.
double inner_product(const Stack& a, const Stack& b) {
  double sum = 0;
  for (std::size_t k = 0; k < a.matrices.size(); ++k) {
    for (std::size_t i = 0; i < a.matrices[k].values().size(); ++i) {
      sum += (std::conj(a.matrices[k].values()[i]) * b.matrices[k].values()[i]).real();
    }
  }
  return sum;
}

/// The loss whose gradient the pullback is, with one input moved by `step` times `direction`.
double loss(Pullback pullback, std::size_t input, const Stack& direction, double step) {
  Matrices& moved = pullback.problem.inputs[input].matrices;
  for (std::size_t k = 0; k < moved.size(); ++k) {
    // Part by part, which keeps an unread NaN out of the other part.
    moved[k].for_each(
        [&](Index i, Index j, Value& entry) { entry += step * direction.matrices[k](i, j); });
  }
  const Outcome outcome = run(find_backend("reference"), pullback.problem);
  double sum = 0;
  for (std::size_t i = 0; i < outcome.outputs.size(); ++i) {
    if (outcome.outputs[i].dtype == DType::int32) continue;
    sum += inner_product(pullback.cotangents[i], outcome.outputs[i]);
  }
  return sum;
}

/// The samples' singular values are 1 / k apart. Where that nears their type's spacing, rounding
/// brings some far closer, so the gaps are those of the rounded matrices.
double gradient_condition(const Problem& problem) {
  const auto& [dtype, flags, extents] = problem.recipe;
  double condition = problem.operation->gradient_condition(extents.n);
  const Index k = std::min(extents.rows, extents.n);
  if (problem.operation->name != "svd" || k * limits(dtype).eps < 0.25) return condition;
  for (const Matrix& a : problem.inputs[0].matrices) {
    const Matrix s = in_double("svdvals", problem.recipe, {a})[0];
    for (Index i = 1; i < k; ++i) {
      condition = std::max(condition, s(0, 0).real() / (s(i - 1, 0) - s(i, 0)).real());
    }
  }
  return condition;
}

}  // namespace

Pullback Pullback::sample(const Problem& problem, Random& random) {
  return with_cotangents(problem, [&](const OutputSpec& output) {
    if (output.dtype == DType::int32) return Matrix(output.rows, output.cols);
    return uniform_matrix(output.rows, output.cols, output.dtype, random);
  });
}

Pullback Pullback::of_sum(const Problem& problem) {
  return with_cotangents(
      problem, [](const OutputSpec& output) { return Matrix(output.rows, output.cols, 1); });
}

Pullback Pullback::widened() const {
  Pullback result = *this;
  result.problem.recipe.dtype = wide(problem.recipe.dtype);
  for (Stack& stack : result.problem.inputs) stack.dtype = wide(stack.dtype);
  for (Stack& stack : result.cotangents) stack.dtype = wide(stack.dtype);
  return result;
}

Stacks gradients(const Backend& backend, const Pullback& pullback, const VjpSetting& setting) {
  const Problem& problem = pullback.problem;
  SCOPED_TRACE(problem);
  const Outcome forward = run(backend, problem, {.silent = true});
  std::size_t turn = 0;
  const auto next_layout = [&] { return setting.layouts[turn++ % setting.layouts.size()]; };
  std::vector<Operand> inputs;
  const auto uploaded = [&](const Stacks& stacks) {
    std::vector<ConstView> views;
    for (const Stack& stack : stacks) {
      views.push_back(inputs.emplace_back(backend, stack, next_layout()).input());
    }
    return views;
  };
  VjpArguments arguments{uploaded(problem.inputs),
                         uploaded(forward.outputs),
                         uploaded(pullback.cotangents),
                         {},
                         problem.recipe.flags,
                         {.backend = &backend, .silent = true},
                         setting.saves};
  for (ConstView& g : arguments.g) {
    if (setting.repeats) g = g.restrided({}, {}).broadcast_to(g.shape());
  }
  std::vector<Operand> outputs;
  for (const Stack& input : problem.inputs) {
    const bool needed = (setting.needs >> outputs.size() & 1U) != 0 && input.dtype != DType::int32;
    outputs.emplace_back(backend, input.dtype, input.shape, next_layout());
    arguments.gradients.push_back(needed ? outputs.back().view() : View());
  }
  problem.operation->pull_back(arguments);

  for (const Operand& input : inputs) EXPECT_TRUE(input.is_unchanged());
  Stacks found;
  for (const Operand& output : outputs) {
    found.push_back(arguments.gradients[found.size()] ? output.read() : Stack());
  }
  return found;
}

testing::AssertionResult are_accurate(const Pullback& pullback, const Stacks& found) {
  const auto& [dtype, flags, extents] = pullback.problem.recipe;
  const Stacks wanted = gradients(find_backend("reference"), pullback.widened(), {.saves = false});
  const double growth = 16 * std::sqrt(extents.n + extents.width + extents.rows) *
                        gradient_condition(pullback.problem);
  double longest = 1;
  for (const Stack& input : pullback.problem.inputs) {
    longest = std::max(longest, static_cast<double>(input.matrices.size()));
  }
  for (std::size_t input = 0; input < found.size(); ++input) {
    // Of the terms, which may cancel. A shared operand's partial sums grow as the root of its uses.
    const double uses =
        longest / std::max<double>(1, static_cast<double>(found[input].matrices.size()));
    double scale = std::sqrt(std::max(uses, 1.0));
    for (const Matrix& matrix : wanted[input].matrices) scale = worse(scale, largest_entry(matrix));
    const double slack = growth * limits(compute_type(dtype)).eps * scale;
    for (std::size_t k = 0; k < found[input].matrices.size(); ++k) {
      const Matrix& exact = wanted[input].matrices[k];
      const Matrix nearest = rounded(dtype, exact);  // which may overflow
      for (std::size_t i = 0; i < exact.values().size(); ++i) {
        const Value entry = found[input].matrices[k].values()[i];
        const double allowed = slack + limits(dtype).eps * std::abs(exact.values()[i]);
        if (entry == nearest.values()[i] || std::abs(entry - exact.values()[i]) <= allowed)
          continue;
        return testing::AssertionFailure()
               << pullback.problem << ": entry " << i << " of matrix " << k << " of gradient "
               << input << " is " << entry << ", not " << exact.values()[i] << " ± " << allowed;
      }
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult match_differences(const Pullback& pullback, const Stacks& found,
                                           Random& random) {
  const Problem& problem = pullback.problem;
  for (std::size_t input = 0; input < found.size(); ++input) {
    if (found[input].matrices.empty()) continue;
    const bool is_hermitian = problem.operation->is_hermitian(input, problem.recipe.flags);
    // The direction moves unread entries too, so a gradient that is not zero there is caught.
    Stack direction = problem.inputs[input];
    for (Matrix& v : direction.matrices) {
      v = uniform_matrix(v.rows(), v.cols(), direction.dtype, random);
      if (is_hermitian) v = v + adjoint(v);
    }
    for (const Matrix& gradient : found[input].matrices) {
      if (is_hermitian && gradient != adjoint(gradient)) {
        return testing::AssertionFailure() << problem << ": not Hermitian: " << gradient;
      }
    }
    constexpr double kStep = 1e-6;
    const double difference =
        (loss(pullback, input, direction, kStep) - loss(pullback, input, direction, -kStep)) /
        (2 * kStep);
    const double slope = inner_product(found[input], direction);
    const double size = std::sqrt(inner_product(found[input], found[input]));
    if (!(std::abs(slope - difference) <= 1e-7 * (1 + size))) {
      return testing::AssertionFailure()
             << problem << ": gradient " << input << " gives a slope of " << slope
             << ", but differences give " << difference;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace lanewise::test
