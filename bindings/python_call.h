// What every entry from Python needs: reading flags, and running without the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

#include "lanewise/lanewise.h"
#include "operations.h"

namespace lanewise::bindings {

namespace nb = nanobind;

nb::tuple as_tuple(const Shape& shape);
nb::object as_tuple(std::span<const nb::object> items);

DType dtype_named(std::string_view name);
CallFlags read_flags(const Row& row, const nb::dict& flags);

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

/// Releases the GIL for the call, taking it back now and then to see whether Ctrl-C was pressed.
void without_gil(Context context, FunctionRef<void(const Context&)> run);
/// The same, unless the call is brief.
void run_without_gil(Row& row, const Inputs& inputs, const Outputs& outputs, const View& info,
                     const CallFlags& flags, Context context = {});

}  // namespace lanewise::bindings
