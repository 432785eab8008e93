// Functions of a Hermitian matrix: f(a) = v diag(f(w)) vᴴ. In the basis v their derivatives are
// divided differences of f, which are smooth where eigenvalues repeat, as v is not.
#pragma once

#include "ops/common/eigen.h"

namespace lanewise {

inline constexpr Operand kHermitian{.name = "a", .core = "nn", .structure = hermitian};

inline std::string outside_domain(std::int32_t info) {
  return info == 1 ? not_diagonalised(info) : "has an eigenvalue outside the function's domain";
}

/// Of a SpectrumTask on these eigenvalues.
template <class Matrices>
double domain_tolerance(const Flags& flags, const Matrices& w) {
  return static_cast<double>(w.rows()) * epsilon(precision_of(flags, w));
}

inline bool is_smooth_at_zero(const Flags& flags) {
  using Function = SpectrumTask::Function;
  if (flags.function != Function::power) return flags.function == Function::exp;
  return flags.power >= 0 && flags.power == std::trunc(flags.power);
}

/// The derivative of f in the direction x, or the second in x and y, given the eigenpairs.
inline Value in_eigenbasis(const Values& pairs, const Value& x, const Value& y, Flags flags) {
  const Value& v = pairs[1];
  flags.order = y ? 2 : 1;
  const Value w = is_smooth_at_zero(flags) ? pairs[0] : ops::slack({v, pairs[0]})[0];
  const Values operands{v.adjoint() * x * v, w, v.adjoint() * y * v};
  return v * ops::spectrum(operands, flags)[0] * v.adjoint();
}

/// The declaration of one, where `kChoose` sets the flags that say which.
template <Flags (*kChoose)(Flags)>
constexpr Operation hermitian_function(const char* name, std::string_view flag_names = "upper",
                                       void (*check)(Signature&) = nullptr) {
  return {
      .name = name,
      .inputs = {kHermitian},
      .results = {{"result", "nn"},
                  {.name = "saved eigenvalues", .core = "n.", .type = Type::real, .saved = true},
                  {.name = "saved eigenvectors", .core = "nn", .saved = true}},
      .flags = flag_names,
      .derive = check,
      .failure = always<outside_domain>,
      .body = [](const Values& a, const Flags& flags) -> Values {
        const Values pairs = ops::eigh(a, flags);
        const Value w = pairs[0];
        const Value v = pairs[1];
        const Value product = ops::spectrum({v, w}, kChoose(flags))[0] * v.adjoint();
        return {ops::mend_overflow({product, read_below(a[0], flags), w, v}, kChoose(flags))[0], w,
                v};
      },
      .rule = [](const Point& at, const Values& d) -> Values {
        if (!at.first_order) return ops::frechet({at.inputs[0], d[0]}, kChoose(at.flags()));
        const Values saved{at.results[1], at.results[2]};
        const Values pairs = saved[0] ? saved : ops::eigh(at.inputs, at.flags());
        return {in_eigenbasis(pairs, d[0], {}, kChoose(at.flags()))};
      },
  };
}

}  // namespace lanewise
