// What the Sylvester, Lyapunov and Riccati equations share.
#pragma once

#include "ops/common/matrix_functions.h"

namespace lanewise {

inline std::string not_unique(std::int32_t /*info*/) {
  return "has no solution that is unique and finite, or holds NaN or infinity";
}
inline std::string not_stabilisable(std::int32_t /*info*/) {
  return "has no stabilising solution that can be found in this precision, or holds NaN or "
         "infinity";
}

/// The x with a x + x bᴴ = q or, for Stein's equation, x - a x bᴴ = q. If b is a, so are its
/// factors.
inline Value schur_solve(TriangularTask::Goal goal, const Value& a, const Value& b,
                         const Value& q) {
  if (q.size() == 0) return {};
  const Values left = complex_schur(a), right = complex_schur(b);
  const Value u = left[1], v = right[1];
  const Value c = u.adjoint() * as_type(q, u.dtype()) * v;
  const Value y = ops::triangular_equation({left[0], right[0], c}, {.goal = goal})[0];
  return in_type_of(q, u * y * v.adjoint());
}

inline constexpr OperandList kRiccatiOperands{{"a", "nn"},
                                              {"b", "nm"},
                                              {.name = "q", .core = "nn", .structure = hermitian},
                                              {.name = "r", .core = "mm", .structure = hermitian}};
Value riccati_solution(bool is_discrete, const Values& operands);
Value riccati_tangent(bool is_discrete, const Point& at, const Values& d);

/// Those that the operation declares, in its order.
template <class T>
Each<T> declared(const Operation& operation, const Equation<T>& all) {
  if (operation.inputs.size() == 2) return {all.a, all.q};
  return {all.a, all.b, all.q, operation.inputs.size() == 4 ? all.r : T()};
}

}  // namespace lanewise

/// The functions of lanewise/equations.h.
#define LANEWISE_DEFINE_EQUATION(name)                                                          \
  void name(const Equation<ConstView>& operands, const View& x, const EquationOptions& options, \
            const Context& context) {                                                           \
    execute(ops::name, declared(ops::name, operands), {x}, options, context);                   \
  }                                                                                             \
  Array name(const Equation<ConstView>& operands, const EquationOptions& options,               \
             const Context& context) {                                                          \
    return evaluate(ops::name, declared(ops::name, operands), options, context)[0];             \
  }                                                                                             \
  void name##_vjp(const Equation<ConstView>& operands, const ConstView& x, const ConstView& g,  \
                  const Equation<View>& gradients, const Context& context) {                    \
    pull_back(ops::name,                                                                        \
              {declared(ops::name, operands), {x}, {g}, declared(ops::name, gradients)}, {},    \
              context);                                                                         \
  }
