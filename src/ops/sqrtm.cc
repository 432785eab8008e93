#include "ops/common/matrix_functions.h"

namespace lanewise {
namespace {

std::string has_no_root(std::int32_t info) {
  return info == 1
             ? not_diagonalised(info)
             : "has no principal root: it is real with a negative eigenvalue, or defective at zero";
}

}  // namespace

constinit const Operation ops::sqrtm{
    .name = "sqrtm",
    .inputs = {{"a", "nn"}},
    .results = {{"root", "nn"}},
    .failure = always<has_no_root>,
    .body = [](const Values& in, const Flags&) -> Values {
      return {schur_function(in[0], TriangularTask::Goal::root, 1)};
    },
    // x dx + dx x = da
    .rule = [](const Point& at,
               const Values& d) { return solve_sylvester({at.results[0], at.results[0], d[0]}); },
};

void sqrtm(const ConstView& a, const View& root, const EigOptions& options,
           const Context& context) {
  execute(ops::sqrtm, {a}, {root}, options, context);
}

Array sqrtm(const ConstView& a, const EigOptions& options, const Context& context) {
  return evaluate(ops::sqrtm, {a}, options, context)[0];
}

void sqrtm_vjp(const ConstView& a, const ConstView& root, const ConstView& g, const View& ga,
               const Context& context) {
  pull_back(ops::sqrtm, {{a}, {root}, {g}, {ga}}, {}, context);
}

}  // namespace lanewise
