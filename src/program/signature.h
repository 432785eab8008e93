// Shape inference: matches a call's shapes to the letters of its operation's declaration.
#pragma once

#include "program/operation.h"

namespace lanewise {

struct Argument {
  const char* name = nullptr;
  const Shape* shape = nullptr;  ///< null if it is left out
};

class Signature {
 public:
  /// Throws a `ValueError` that starts with `function`. A VJP may lack inputs that it does not
  /// read: their lengths then come from the shapes of its `cotangents`.
  Signature(const Operation& operation, const char* function, const Flags& flags,
            const Each<Argument>& inputs, const Each<const Shape*>& cotangents = {});

  [[nodiscard]] const Operation& operation() const { return operation_; }
  /// As they are once vectors have become matrices.
  [[nodiscard]] const Flags& flags() const { return flags_; }
  [[nodiscard]] const Shape& batch() const { return batch_; }
  [[nodiscard]] Index length(char letter) const { return lengths_[letter - 'a']; }
  void set(char letter, Index value);

  /// The letters of its rows and columns as they lie in memory, with '.' for those that it lacks.
  [[nodiscard]] std::array<char, 2> letters(const Operand& operand) const;
  /// That of a result, or of an input with the whole batch.
  [[nodiscard]] Shape shape(const Operand& operand) const;
  /// The same with a length of 1 for each axis that it lacks.
  [[nodiscard]] Shape stack_shape(const Operand& operand) const;

  template <class Byte>
  [[nodiscard]] BasicView<Byte> as_stack(const Operand& operand, BasicView<Byte> array) const {
    const auto [rows, cols] = letters(operand);
    const int rank = int{rows != '.'} + int{cols != '.'};
    while (array && array.rank() < rank) array = array.with_axis(0);  // one that `broadcasts`
    if (cols == '.') array = array.with_axis(-1);
    if (rows == '.') array = array.with_axis(-2);
    return array;
  }

 private:
  [[nodiscard]] int core_rank(const Operand& operand) const;
  void make_vector(const Operand& operand);
  void check(const Each<Argument>& inputs, int i) const;
  [[nodiscard]] bool learn(const Operand& operand, const Shape& given);
  void learn_from_cotangent(const Each<Argument>& inputs, const Operand& result, const Shape& g);

  const Operation& operation_;
  const char* function_;
  Flags flags_;
  Shape batch_, first_batch_;
  std::array<Index, 26> lengths_{};
  std::uint32_t known_ = 0, lacking_ = 0;  // sets of letters
};

}  // namespace lanewise
