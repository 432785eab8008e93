// A batch of inputs for one row of the table, and the running and judging of it.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <optional>

#include "support/operations.h"

namespace lanewise::test {

struct Problem {
  const Operation* operation;
  Recipe recipe;
  Shape batch;
  std::vector<Stack> inputs;  ///< each broadcasts to `batch`

  /// With one batch axis, and the kinds taken in turn.
  static Problem sample(const Operation& operation, const Recipe& recipe, Index count,
                        Random& random, std::span<const Kind> kinds = std::span(kKinds).first(1));
  /// From the matrices of each input. An input of one matrix is shared.
  static Problem given(std::string_view operation, const Recipe& recipe,
                       const std::vector<Matrices>& inputs);

  /// `count` of the batch's problems from `first` on, going round as often as it takes.
  [[nodiscard]] Problem cycled(Index first, Index count) const;
  /// The inputs for one position in the batch.
  [[nodiscard]] Matrices at(Index position) const;
  [[nodiscard]] std::vector<OutputSpec> outputs() const {
    return operation->outputs(recipe, inputs);
  }
  [[nodiscard]] Index count() const { return element_count(batch); }
};

std::ostream& operator<<(std::ostream& stream, const Problem& problem);

/// How to make a call.
struct Setting {
  /// Of the inputs and then the outputs, taken in turn.
  std::vector<Layout> layouts = {Layout::contiguous};
  bool with_info = true;  ///< where the operation has one
  bool silent = false;
  int threads = 0;
  std::optional<std::size_t> overwrite = {};  ///< the input that is also the first output
  /// Makes the call that it is given, and none of the preparation.
  std::function<void(const std::function<void()>&)> around = [](const auto& call) { call(); };
};

struct Outcome {
  std::vector<Stack> outputs;
  std::vector<std::int32_t> info;  ///< empty if none was asked for
  std::optional<LinAlgError> error;

  /// The outputs for one position in the batch.
  [[nodiscard]] Matrices at(Index position) const;
};

/// Fails the test if the call changes an input, or writes more or less than its outputs.
Outcome run(const Backend& backend, const Problem& problem, const Setting& setting = {});

/// No matrix failed, and each has a test ratio below the operation's threshold.
testing::AssertionResult is_accurate(const Problem& problem, const Outcome& outcome);

/// `part` has the bits of `whole.cycled(first, ...)`, at every position but `except`.
testing::AssertionResult has_bits_of(const Outcome& part, const Outcome& whole, Index first = 0,
                                     std::span<const Index> except = {});

}  // namespace lanewise::test
