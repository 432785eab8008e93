#include "ops/common/matrix_functions.h"

namespace lanewise {
namespace {

std::string has_no_logarithm(std::int32_t info) {
  return info == 1
             ? not_diagonalised(info)
             : "has no principal logarithm: it is real with a negative eigenvalue, or singular";
}

}  // namespace

constinit const Operation ops::logm{
    .name = "logm",
    .inputs = {{"a", "nn"}},
    .results = {{"logarithm", "nn"}},
    .failure = always<has_no_logarithm>,
    .body = [](const Values& in, const Flags&) -> Values {
      return {schur_function(in[0], TriangularTask::Goal::logarithm, 1)};
    },
    .rule = [](const Point& at, const Values& d) { return logm_frechet({at.inputs[0], d[0]}); },
};

void logm(const ConstView& a, const View& logarithm, const EigOptions& options,
          const Context& context) {
  execute(ops::logm, {a}, {logarithm}, options, context);
}

Array logm(const ConstView& a, const EigOptions& options, const Context& context) {
  return evaluate(ops::logm, {a}, options, context)[0];
}

void logm_vjp(const ConstView& a, const ConstView& g, const View& ga, const Context& context) {
  pull_back(ops::logm, {{a}, {}, {g}, {ga}}, {}, context);
}

}  // namespace lanewise
