// Every operation behind one calling convention, so that no adapter knows any of them.
//
// An operation `f` has a second row, `f_vjp`, which takes the same flags.
// - Its inputs are those of `f`, then the results of `f` with the saved ones, then a cotangent for
//   each floating-point result. One that is not read may be absent, and so may a saved array (the
//   work is then done again) or a cotangent (which is then zero).
// - Its results are the gradients of the inputs of `f` that the flag `needs` picks, in order: bit i
//   stands for input i. Complex gradients are PyTorch's: ∂loss/∂re + i ∂loss/∂im.
// - It has no `info`, and never throws or waits on account of the data.
//
// With the flag `save`, `f` returns its saved results too, before `info`. They may be empty. Their
// batch is the first input's, so they are not worth saving if that repeats one matrix.
#pragma once

#include <variant>

#include "flags.h"
#include "program/signature.h"

namespace lanewise::bindings {

inline constexpr std::size_t kMaxOperands = 8;

/// In the order of the Python function's arguments. Those not given are absent.
using Inputs = std::array<ConstView, kMaxOperands>;
using Outputs = std::array<View, kMaxOperands>;

struct ResultSpec {
  Shape shape;
  DType dtype;
};
using ResultSpecs = std::vector<ResultSpec>;

/// For one call.
struct Row {
  /// Throws `ValueError` for an unknown name.
  explicit Row(std::string_view row_name);

  [[nodiscard]] int operand_count() const;
  /// Throws `TypeError` unless it takes so many inputs.
  void check_count(std::size_t count) const;
  /// Reads only the inputs' shapes and types. `info` comes last.
  [[nodiscard]] ResultSpecs results(const Inputs& inputs, const CallFlags& flags, bool return_info);
  void run(const Inputs& inputs, const Outputs& outputs, const View& info, const CallFlags& flags,
           const Context& context);

  std::string_view name;
  bool is_vjp;
  const Operation& operation;
  bool fresh = false;  ///< every output was just made as `results` asked
  /// From `results`, for the `run` on the same inputs. GCC would fill an `optional` with zeros.
  std::variant<bool, Signature> signature;
};

/// For a contiguous result that a framework has just allocated. NumPy does this by itself.
void prefer_huge_pages(const View& result);

}  // namespace lanewise::bindings
