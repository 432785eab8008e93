// One run of a program on arrays: the checks of its operands, the shapes of its results, and the
// way to its kernels.
#pragma once

#include <variant>

#include "program/program.h"

namespace lanewise {

struct ArrayType {
  Shape shape;
  DType dtype = DType::float32;
};

using Arrays = SmallVector<ConstView, 4>;

/// The blank for an array. See `Program`.
inline ConstView blank_for(const Shape& shape, DType dtype) {
  return {nullptr, dtype, shape.followed_by({0}), shape.followed_by({0})};
}

class Invocation {
 public:
  /// Checks the operands' shapes and types, and reads no data. Both must outlive this.
  Invocation(const Program& program, std::span<const ConstView> operands);

  /// Those that are present, with `info` last.
  [[nodiscard]] SmallVector<ArrayType, 4> results(bool return_info) const;
  /// Whether a derivative is asked for this result.
  [[nodiscard]] bool gives(int result) const {
    return is_given(program_.operand_count() - program_.result_count() + result);
  }
  /// The number of axes of an operand that are not the batch's.
  [[nodiscard]] int item_rank(int operand) const;
  /// Throws `NoDerivative` if `run` would.
  void check_derivative() const;

  /// `fresh` outputs were just made as `results` asks, and need no checks.
  void run(std::span<const View> outputs, const View& info, const Context& context,
           bool fresh = false) const;

 private:
  [[nodiscard]] const Signature* signature() const { return std::get_if<Signature>(&signature_); }
  [[nodiscard]] bool is_blank(int operand) const;
  /// The shape of the array that an operand is, or stands for.
  [[nodiscard]] Shape shape_of(int operand) const;
  [[nodiscard]] bool is_given(int operand) const;
  [[nodiscard]] std::string name_of(int operand) const;
  void find_ports_of_call();
  void check_operand(int operand);
  /// Each operand as a stack of matrices. `copies` holds those that no strides could describe.
  [[nodiscard]] std::vector<ConstView> stacks(const Call* call, std::vector<Array>& copies) const;
  [[nodiscard]] std::shared_ptr<const Executable> derivative(
      std::span<const ConstView> stacks) const;
  [[nodiscard]] bool run_backward_kernel(const Call& call, std::span<const ConstView> stacks,
                                         std::span<const View> gradients) const;

  const Program& program_;
  std::span<const ConstView> operands_;
  std::variant<bool, Signature> signature_;  // of a single call. GCC would zero an `optional`.
  std::vector<Port> ports_;                  // unless it is a plain call
  Shape batch_;
};

}  // namespace lanewise
