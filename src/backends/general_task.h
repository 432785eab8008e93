// An EigTask or a SchurTask in one form, so that each kernel serves both.
#pragma once

#include "lanewise/schur_tasks.h"

namespace lanewise {

/// What is wanted of a matrix.
enum class SchurGoal : std::uint8_t { eigenpairs, factors, complex_factors };

struct GeneralTask {
  static constexpr std::string_view kName = "general eigenproblem";
  SchurGoal goal = SchurGoal::eigenpairs;
  ConstView a = {};
  View values = {}, vectors = {};  ///< w and v, or t and z
  Status status = {};

  static GeneralTask of(const EigTask& task) {
    return {SchurGoal::eigenpairs, task.a, task.w, task.v, task.status};
  }
  static GeneralTask of(const SchurTask& task) {
    return {is_complex(task.t.dtype()) ? SchurGoal::complex_factors : SchurGoal::factors, task.a,
            task.t, task.z, task.status};
  }

  auto operands() { return std::tie(values, vectors, a, status.info); }
};

}  // namespace lanewise
