// Shape inference: matches a call's shapes to the letters of its operation's declaration.
#pragma once

#include "ir/operation.h"

namespace lanewise {

/// Null for one that is left out.
using Shapes = Each<const Shape*>;

/// Throws `TypeError` for flags that do not suit the type.
void check_flags(const char* function, const Flags& flags, DType dtype);

class Signature {
 public:
  /// Throws `ValueError`. A VJP has other `names` for itself and for inputs that it knows by their
  /// gradients. Of those that it lacks altogether, its `cotangents` give the lengths.
  Signature(const Operation& operation, const Shapes& inputs, const Flags& flags,
            const char* function = nullptr, const Each<const char*>& names = {},
            const Shapes& cotangents = {});
  /// An optional input is left out if it is absent.
  Signature(const Operation& operation, std::span<const ConstView> inputs, const Flags& flags);

  [[nodiscard]] const Operation& operation() const { return operation_; }
  /// As they are once vectors have become matrices.
  [[nodiscard]] const Flags& flags() const { return flags_; }
  [[nodiscard]] const Shape& batch() const { return batch_; }
  [[nodiscard]] Index length(char letter) const { return lengths_[letter - 'a']; }
  void set(char letter, Index value);

  /// The letters of its rows and columns as they lie in memory, with '.' for those that it lacks.
  [[nodiscard]] std::array<char, 2> letters(const Operand& operand) const {
    const auto kept = [this](char letter) { return (lacking_ & bit(letter)) != 0 ? '.' : letter; };
    const bool transposed = operand.trans != nullptr && flags_.*operand.trans != Trans::none;
    const std::size_t first = transposed || (operand.sided && !flags_.left) ? 1 : 0;
    return {kept(operand.core[first]), kept(operand.core[1 - first])};
  }
  /// That of a result, or of an input with the whole batch.
  [[nodiscard]] Shape shape(const Operand& operand) const;
  /// The same with a length of 1 for each axis that it lacks.
  [[nodiscard]] Shape stack_shape(const Operand& operand) const;

  /// Gives an array those axes.
  template <class Byte>
  void make_stack(const Operand& operand, BasicView<Byte>& array) const {
    const auto [rows, cols] = letters(operand);
    if (cols == '.') array = array.with_axis(-1);
    if (rows == '.') array = array.with_axis(array.rank() > 0 ? -2 : 0);
    while (array && array.rank() < 2) array = array.with_axis(0);  // one that `broadcasts`
  }
  template <class Byte>
  [[nodiscard]] BasicView<Byte> as_stack(const Operand& operand, BasicView<Byte> array) const {
    make_stack(operand, array);
    return array;
  }

 private:
  static std::uint32_t bit(char letter) { return letter == '.' ? 0 : 1U << (letter - 'a'); }
  [[nodiscard]] int core_rank(const Operand& operand) const {
    const auto [rows, cols] = letters(operand);
    return int{rows != '.'} + int{cols != '.'};
  }
  [[nodiscard]] std::string described(const Shapes& inputs, int i) const;
  void make_vector(const Operand& operand);
  void check(const Shapes& inputs, int i) const;
  [[nodiscard]] bool learn(const Operand& operand, const Shape& given);
  void learn_from_cotangent(const Shapes& inputs, const Operand& result, const Shape& g);

  const Operation& operation_;
  const char* function_;
  Each<const char*> names_;
  Flags flags_;
  Shape batch_, first_batch_;
  std::array<Index, 26> lengths_{};
  std::uint32_t known_ = 0, lacking_ = 0;  // sets of letters
};

}  // namespace lanewise
