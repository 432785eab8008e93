// One call of a public function: what every operation does between its arguments and its tasks.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "core/batch.h"
#include "core/float_mode.h"
#include "core/function_ref.h"
#include "lanewise/array.h"
#include "lanewise/backend.h"

namespace lanewise {

class Call {
 public:
  /// How a positive `info` reads in an error message, after "the matrix".
  using Failure = std::string (*)(std::int32_t info);
  /// The same for the matrix at a batch index.
  using Cause = FunctionRef<std::string(std::int32_t info, const std::vector<Index>& index)>;

  /// Takes its type and device from `like`. Names and inputs must outlive the call.
  Call(const char* function, const Context& context, const char* name, const ConstView& like);

  [[nodiscard]] const char* function() const { return function_; }
  [[nodiscard]] const char* first() const { return first_; }  ///< the name of `like`
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const Context& context() const { return context_; }

  /// Checks an input, if it is present, against the call's type or int32.
  void operand(const char* name, const ConstView& view, bool is_integer = false);
  /// Checks an input that must be present.
  void input(const char* name, const ConstView& view, DType dtype, const Shape& shape);

  /// Checks an output, and returns where to write it: itself or, if it overlaps an input, a
  /// temporary that `finish` copies to it. It may be exactly `in_place`, one of the inputs.
  View output(const char* name, const View& out, DType dtype, const Shape& shape,
              const ConstView* in_place = nullptr);

  [[nodiscard]] Array temporary(DType dtype, const Shape& shape) const;

  /// How many items of this size to handle at once, so that temporaries do not grow with the batch.
  [[nodiscard]] Index slab_limit(Index bytes_each) const;

  /// Runs a task whose operands are stacks of matrices that broadcast to its first.
  template <class Task>
  void run(Task task) const {
    if (plan_batch(task)) run_planned(task);
  }

  /// Offers an optional task in the same way. False means that the back end declined it.
  template <class Task>
  [[nodiscard]] bool try_run(Task task) const {
    return !plan_batch(task) || backend_.run_any(task, context_);
  }

  /// A dense array in host memory. It waits for a GPU.
  [[nodiscard]] Array downloaded(const Array& dense) const;

  /// The first NaN in the lower triangle of one matrix's leading block, as its row and column.
  [[nodiscard]] std::optional<std::array<Index, 2>> find_nan(ConstView stack,
                                                             const std::vector<Index>& index,
                                                             Index order) const;

  void finish();

  /// Runs `tasks`, finishes, and throws if a matrix failed and the caller gave no `info`.
  /// To describe a failure it runs `tasks` again, so that success needs no memory per matrix.
  void finish_checked(const Shape& batch, const View& info, Cause cause,
                      FunctionRef<void(const Status&)> tasks, const char* subject = "matrix");

 private:
  struct Staged {
    Array temporary;
    View out;
  };

  void run_planned(const AnyTask& task) const;
  void remember(const ConstView& input);
  void check(const char* name, const ConstView& view, DType dtype, const Shape& shape) const;
  [[nodiscard]] std::int32_t run_flagged(const View& info,
                                         FunctionRef<void(const Status&)> tasks) const;

  DefaultFloatMode mode_;  // for planning too: Clang compares unused lanes, which may hold NaN
  const char* function_;
  const char* first_;
  const Context& context_;
  DType dtype_;
  Device device_;
  const Backend& backend_;
  std::array<const ConstView*, 8> inputs_{};
  std::size_t input_count_ = 0;
  std::vector<const ConstView*> more_inputs_;  // of a fused function
  std::vector<Staged> staged_;
};

/// Any array as a stack of matrices, for a task that treats every element alike.
template <class Byte>
BasicView<Byte> at_least_matrix(BasicView<Byte> array) {
  while (array && array.rank() < 2) array = array.with_axis(0);
  return array;
}

}  // namespace lanewise
