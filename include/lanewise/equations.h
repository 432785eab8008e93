// The matrix equations of control, with SciPy's signs.
//
// x has the shape of q, with the operands' batch. A matrix fails as in solve.h. For a linear
// equation `info` is 1 if x is not unique or not finite.
// Each VJP reads all but `q`, and for a half type that in place of `x`. See lanewise.h.
#pragma once

#include "lanewise/array.h"
#include "lanewise/context.h"

namespace lanewise {

struct EquationOptions {
  View info = {};
};

/// An equation's operands, or their gradients. Those that it lacks are absent.
template <class T>
struct Equation {
  T a = {}, b = {}, q = {}, r = {};
};

#define LANEWISE_DECLARE_EQUATION(name)                                                        \
  void name(const Equation<ConstView>& operands, const View& x,                                \
            const EquationOptions& options = {}, const Context& context = {});                 \
  Array name(const Equation<ConstView>& operands, const EquationOptions& options = {},         \
             const Context& context = {});                                                     \
  void name##_vjp(const Equation<ConstView>& operands, const ConstView& x, const ConstView& g, \
                  const Equation<View>& gradients, const Context& context = {})

/// a x + x b = q
LANEWISE_DECLARE_EQUATION(solve_sylvester);
/// a x + x aᴴ = q
LANEWISE_DECLARE_EQUATION(solve_continuous_lyapunov);
/// a x aᴴ - x + q = 0
LANEWISE_DECLARE_EQUATION(solve_discrete_lyapunov);

// These read the lower triangles of q and r. They give the stabilising solution, or fail.

/// aᴴ x + x a - x b r⁻¹ bᴴ x + q = 0
LANEWISE_DECLARE_EQUATION(solve_continuous_are);
/// aᴴ x a - x - aᴴ x b (r + bᴴ x b)⁻¹ bᴴ x a + q = 0
LANEWISE_DECLARE_EQUATION(solve_discrete_are);

#undef LANEWISE_DECLARE_EQUATION

}  // namespace lanewise
