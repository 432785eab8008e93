// Taylor's polynomial for the exponential, in few products.
#pragma once

#include <array>
#include <limits>

namespace lanewise {

/// After Bader, Blanes and Casas (2019), the polynomial less 1 is p₀ + (kShift + p₁ + y) y, where
/// y = p₂ + p₃ p₄, and each p is a sum of the powers 1, 2, 3 and perhaps 6, with these weights.
template <class Real>
struct Taylor;

template <>
struct Taylor<float> {
  static constexpr int kDegree = 12, kPowers = 3;
  static constexpr double kShift = 5.679756357242118;
  static constexpr std::array<std::array<double, kPowers>, 5> kWeights = {
      {{0.6874544557818103, -0.19884924267068327, -0.04422259844466322},
       {1.1992679041713243, 0.011792962409929822, 0.01108844528519165},
       {0.055027984399308, 0.09351590770536268, 0.0061070052889834175},
       {-0.13181061013830184, -0.02027855540589259, -0.006759518468630863},
       {-0.13181061013830184, -0.02027855540589259, -0.006759518468630863}}};
};

template <>
struct Taylor<double> {
  static constexpr int kDegree = 18, kPowers = 4;
  static constexpr double kShift = -11.148502971774368;
  static constexpr std::array<std::array<double, kPowers>, 5> kWeights = {
      {{0.24591022090110864, 1.3626670832081904, 0.4989210256916943, -0.0006409274300585366},
       {1.680158138789062, 0.05717798464788655, -0.0069821012248805206, 3.3497501708607054e-05},
       {-0.06764045190713819, 0.06759613017704597, 0.029555257042931552, -1.391802575160607e-05},
       {-0.10036558103014462, -0.00802924648241157, -0.00089213849804573, 0},
       {0, -0.09233646193671186, -0.016936493900208172, -1.4008679818203616e-05}}};
};

/// With m the degree, ‖aᵐ‖ <= (m + 1)! eps / 2 puts each term that is left out below the rounding
/// of the one m places before it.
template <class Real>
inline constexpr Real kTaylorLimit = [] {
  double limit = std::numeric_limits<Real>::epsilon() / 2;
  for (int k = 2; k <= Taylor<Real>::kDegree + 1; ++k) limit *= k;
  return static_cast<Real>(limit);
}();

}  // namespace lanewise
