// What every entry from Python needs: reading flags, and running without the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

#include "lanewise/lanewise.h"
#include "program/invocation.h"

namespace lanewise::bindings {

namespace nb = nanobind;

nb::tuple as_tuple(const Shape& shape);
nb::object as_tuple(std::span<const nb::object> items);

DType dtype_named(std::string_view name);
Program call_named(std::string_view name, const nb::dict& flags);
/// Those of a single call, with their defaults.
nb::dict flags_of(const Program& program);

/// What Python holds. C++ shares it, so that XLA's threads need not take the GIL to let it go.
struct Held {
  std::shared_ptr<const Program> program;
  nb::dict made = {};  ///< its text and its derivatives, once they have been asked for
};

/// The shape and type of each operand that is given.
using Descriptions = std::vector<std::optional<std::pair<std::vector<Index>, std::string_view>>>;
/// Views with no data.
std::vector<ConstView> stand_ins(const Descriptions& operands);

/// The blank for an array that is described by a pair of its shape and its type.
ConstView blank_for(nb::handle shape, DType dtype);

/// For a contiguous result that a framework has just allocated. NumPy does this by itself.
void prefer_huge_pages(const View& result);

/// For a call of Python's C API that may wait for the GIL. At interpreter exit, Python before 3.14
/// ends a daemon thread that waits by unwinding its stack, which would release our callers' Python
/// objects without the GIL. Such a thread stops here.
template <class Function, class... Arguments>
auto unless_exiting(Function function, Arguments... arguments) {
  try {
    return function(arguments...);
  } catch (...) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

/// Holds the GIL, for code that runs under `without_gil`.
class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = unless_exiting(PyGILState_Ensure);
};

/// A new result, and its memory. Without a view, the call is declined.
using Allocated = std::pair<nb::object, View>;

struct RunOptions {
  bool return_info = false;
  bool fresh = true;     ///< no result is the user's own array
  bool unwraps = false;  ///< one result is returned by itself, and not in a tuple
};

/// Returns the results, which `allocate` makes given each one's number and type; or None if it
/// declines. A derivative has None for each that was not asked for. Unless the call is brief, this
/// releases the GIL, and takes it back now and then to see whether Ctrl-C was pressed.
nb::object run_program(const Program& program, std::span<const ConstView> operands,
                       FunctionRef<Allocated(int, const ArrayType&)> allocate, Context context,
                       RunOptions options);

}  // namespace lanewise::bindings
