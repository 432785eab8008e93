// Runs programs on host arrays of any layout, on the CPU or on copies on the device.
#pragma once

#include <complex>

#include "device_fixture.h"
#include "program/invocation.h"
#include "support/traced.h"

namespace lanewise::test {

/// A view into memory of its own.
struct Given {
  Given(Array dense = {}) : memory(std::move(dense)), view(memory) {}  // NOLINT(*-explicit-*)
  Given(Array owner, const ConstView& part) : memory(std::move(owner)), view(part) {}

  Array memory;
  ConstView view;
};

/// From -1 to 1, or small integers.
Array random_array(DType dtype, const Shape& shape, unsigned seed);

/// The arguments, a random cotangent for each result, and a blank for each argument's gradient.
std::vector<Given> operands_of_vjp(const Program& program, std::vector<Given> arguments);

/// Each result's entries, and then the `info` unless it is a derivative.
using Results = std::vector<std::vector<std::complex<double>>>;
Results results_on(const Backend& backend, const Program& program,
                   const std::vector<Given>& operands);

/// Entries may differ by so many eps of one more than their array's largest. NaN matches NaN.
void expect_as_on_cpu(const Program& program, const std::vector<Given>& operands, double eps,
                      const Backend& backend = standard_backend());

}  // namespace lanewise::test
