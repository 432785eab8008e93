// One call of a public function: what every operation does between its arguments and its tasks.
#pragma once

#include <array>
#include <initializer_list>
#include <vector>

#include "core/batch.h"
#include "core/function_ref.h"
#include "lanewise/array.h"
#include "lanewise/backend.h"

namespace lanewise {

class Call {
 public:
  struct Input {
    const char* name;
    const ConstView& view;  ///< may be absent, but for the first; must outlive the call
    bool is_integer = false;
  };

  /// How a positive `info` reads in an error message.
  enum class Failure : std::uint8_t {
    zero_pivot,
    zero_diagonal,
    needs_pivoting,
    not_positive_definite
  };

  /// Checks that the inputs share a device and a floating-point type.
  Call(const char* function, const Context& context, std::initializer_list<Input> inputs);

  [[nodiscard]] const char* function() const { return function_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const Context& context() const { return context_; }

  /// Checks one more input, which must be present and must outlive the call.
  void input(const char* name, const ConstView& view, DType dtype, const Shape& shape);

  /// Checks an output, and returns where to write it: itself or, if it overlaps an input, a
  /// temporary that `finish` copies to it. It may be exactly `in_place`, one of the inputs.
  View output(const char* name, const View& out, DType dtype, const Shape& shape,
              const ConstView* in_place = nullptr);

  [[nodiscard]] Array temporary(DType dtype, const Shape& shape) const {
    return {dtype, shape, device_, context_};
  }

  /// How many items of this size to handle at once, so that temporaries do not grow with the batch.
  [[nodiscard]] Index slab_limit(Index bytes_each) const;

  /// Runs a task whose operands are stacks of matrices that broadcast to its first.
  template <class Task>
  void run(Task task) const {
    if (plan_batch(task)) run_on(backend_, task, context_, function_);
  }

  /// Offers an optional task in the same way. False means that the back end declined it.
  template <class Task>
  [[nodiscard]] bool try_run(Task task) const {
    return !plan_batch(task) || try_run_on(backend_, task, context_);
  }

  void finish();

  /// Runs `tasks`, finishes, and throws if a matrix failed and the caller gave no `info`.
  /// To describe a failure it runs `tasks` again, so that success needs no memory per matrix.
  void finish_checked(const Shape& batch, const View& info, Failure failure,
                      FunctionRef<void(const Status&)> tasks);

 private:
  struct Staged {
    Array temporary;
    View out;
  };

  void check(const char* name, const ConstView& view, DType dtype, const Shape& shape) const;
  [[nodiscard]] std::int32_t run_flagged(const View& info,
                                         FunctionRef<void(const Status&)> tasks) const;

  const char* function_;
  const Context& context_;
  DType dtype_;
  Device device_;
  const Backend& backend_;
  std::array<const ConstView*, 8> inputs_{};
  std::vector<Staged> staged_;
};

/// One value per matrix, as the stack of 1 x 1 matrices that tasks take.
template <class Byte>
BasicView<Byte> scalars_as_matrices(const BasicView<Byte>& scalars) {
  return scalars.with_axis(-1).with_axis(-1);
}

/// Any array as a stack of matrices, for a task that treats every element alike.
template <class Byte>
BasicView<Byte> at_least_matrix(BasicView<Byte> array) {
  while (array && array.rank() < 2) array = array.with_axis(0);
  return array;
}

/// The result of a function that returns an array: of the type and device of `like`.
Array result_like(const ConstView& like, const Shape& shape, const Context& context);

/// op(a).
inline ConstView apply(Trans trans, const ConstView& a) {
  if (trans == Trans::none) return a;
  return trans == Trans::transpose ? a.transposed() : a.adjoint();
}

}  // namespace lanewise
