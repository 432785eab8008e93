#include "support/problem.h"

#include <algorithm>

namespace lanewise::test {
namespace {

DType input_type(const Operation& operation, const Recipe& recipe, std::size_t input) {
  return operation.has_pivots() && input == 1 ? DType::int32 : recipe.dtype;
}

}  // namespace

Problem Problem::sample(const Operation& operation, const Recipe& recipe, Index count,
                        Random& random, std::span<const Kind> kinds) {
  std::vector<Matrices> inputs;
  for (Index position = 0; position < count; ++position) {
    Matrices in = operation.sample(recipe, kinds[position % kinds.size()], random);
    inputs.resize(in.size());
    for (std::size_t i = 0; i < in.size(); ++i) inputs[i].push_back(std::move(in[i]));
  }
  return given(operation.name, recipe, inputs);
}

Problem Problem::given(std::string_view operation, const Recipe& recipe,
                       const std::vector<Matrices>& inputs) {
  Problem problem{&operation_named(operation), recipe, {1}, {}};
  for (const Matrices& matrices : inputs) {
    const DType dtype = input_type(*problem.operation, recipe, problem.inputs.size());
    problem.inputs.push_back(Stack::of(dtype, matrices));
    problem.batch[0] = std::max(problem.batch[0], std::ssize(matrices));
  }
  return problem;
}

Problem Problem::cycled(Index first, Index count) const {
  Problem part{operation, recipe, {count}, {}};
  for (const Stack& input : inputs) {
    Stack stack{input.dtype, {count, input.shape[-2], input.shape[-1]}, {}};
    for (Index i = first; i < first + count; ++i) {
      stack.matrices.push_back(input.at(batch, i % this->count()));
    }
    part.inputs.push_back(std::move(stack));
  }
  return part;
}

std::ostream& operator<<(std::ostream& stream, const Problem& problem) {
  stream << problem.operation->name << ", " << problem.recipe << ", on";
  for (const Stack& input : problem.inputs) stream << ' ' << to_string(input.shape);
  return stream;
}

Matrices Problem::at(Index position) const {
  Matrices matrices;
  for (const Stack& input : inputs) matrices.push_back(input.at(batch, position));
  return matrices;
}

Matrices Outcome::at(Index position) const {
  Matrices matrices;
  for (const Stack& output : outputs) matrices.push_back(output.matrices[position]);
  return matrices;
}

Outcome run(const Backend& backend, const Problem& problem, const Setting& setting) {
  SCOPED_TRACE(problem);
  const Operation& operation = *problem.operation;
  std::size_t turn = 0;
  const auto next_layout = [&] { return setting.layouts[turn++ % setting.layouts.size()]; };

  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  inputs.reserve(problem.inputs.size());
  for (const Stack& stack : problem.inputs) inputs.emplace_back(backend, stack, next_layout());
  for (const auto [dtype, rows, cols] : problem.outputs()) {
    outputs.emplace_back(backend, dtype, problem.batch.followed_by({rows, cols}), next_layout());
  }
  if (setting.overwrite) outputs.front() = inputs.at(*setting.overwrite);
  const Operand info(backend, DType::int32, problem.batch.followed_by({1, 1}), next_layout());

  Arguments arguments;
  for (const Operand& input : inputs) arguments.in.push_back(input.input());
  for (const Operand& output : outputs) arguments.out.push_back(output.view());
  if (setting.with_info && operation.has_info()) arguments.info = as_scalars(info.view());
  arguments.flags = problem.recipe.flags;
  arguments.context = {.backend = &backend, .threads = setting.threads, .silent = setting.silent};

  Outcome outcome;
  try {
    setting.around([&] { operation.run(arguments); });
  } catch (const LinAlgError& error) {
    outcome.error = error;
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_TRUE(i == setting.overwrite || inputs[i].is_unchanged()) << "input " << i << " changed";
  }
  for (const Operand& output : outputs) outcome.outputs.push_back(output.read());
  if (arguments.info) {
    for (const Matrix& entry : info.read().matrices) {
      outcome.info.push_back(static_cast<std::int32_t>(entry(0, 0).real()));
    }
  }
  return outcome;
}

testing::AssertionResult is_accurate(const Problem& problem, const Outcome& outcome) {
  if (outcome.error) return testing::AssertionFailure() << problem << ": " << outcome.error->what();
  for (Index position = 0; position < problem.count(); ++position) {
    const Matrices in = problem.at(position);
    const Matrices out = outcome.at(position);
    const std::int32_t info = outcome.info.empty() ? 0 : outcome.info[position];
    const double ratio = problem.operation->ratio(problem.recipe, in, out);
    if (info != 0 || !(ratio < problem.operation->threshold)) {
      return testing::AssertionFailure()
             << problem << ": matrix " << position << " has info " << info << " and ratio " << ratio
             << "\nfirst input: " << in.front() << "\nfirst output: " << out.front();
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult has_bits_of(const Outcome& part, const Outcome& whole, Index first,
                                     std::span<const Index> except) {
  for (std::size_t output = 0; output < part.outputs.size(); ++output) {
    const Matrices& found = part.outputs[output].matrices;
    const Matrices& wanted = whole.outputs[output].matrices;
    for (Index position = 0; position < std::ssize(found); ++position) {
      if (std::ranges::count(except, position) != 0) continue;
      const Matrix& expected = wanted[(first + position) % wanted.size()];
      if (!same_bits(found[position], expected)) {
        return testing::AssertionFailure()
               << "output " << output << " of matrix " << position << " of " << found.size()
               << " differs by " << found[position] - expected;
      }
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace lanewise::test
