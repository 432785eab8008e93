// The exponential of square matrices. Nothing fails: NaN or infinity gives a result of NaN.
#pragma once

#include "lanewise/array.h"

namespace lanewise {

/// The result has the shape of `a`.
void expm(const ConstView& a, const View& exponential, const Context& context = {});
Array expm(const ConstView& a, const Context& context = {});
/// See lanewise.h on VJPs.
void expm_vjp(const ConstView& a, const ConstView& g, const View& ga, const Context& context = {});

}  // namespace lanewise
