// a = q r for m x n matrices. The columns of q are orthonormal, and r is upper triangular with a
// diagonal that is real and not negative. Nothing fails: NaN or infinity gives results of NaN.
#pragma once

#include "lanewise/array.h"
#include "lanewise/flags.h"

namespace lanewise {

struct QrOptions {
  QrMode mode = QrMode::reduced;  ///< with `r`, q has no columns and may be absent
};

template <class T>
struct QrFactors {
  T q = {}, r = {};
};

void qr(const ConstView& a, const View& q, const View& r, const QrOptions& options = {},
        const Context& context = {});
QrFactors<Array> qr(const ConstView& a, const QrOptions& options = {}, const Context& context = {});
QrFactors<Shape> qr_shape(const Shape& a, const QrOptions& options = {});
/// Reads `results`, or for a half type or `QrMode::r`, `a`. Either part of `g` may be absent. It is
/// NaN if the first min(m, n) columns of `a` are dependent but for rounding, though the last may be
/// if q is real and square. The complete q of a tall matrix is not unique, so that throws
/// `std::logic_error`. See lanewise.h on VJPs.
void qr_vjp(const ConstView& a, const QrFactors<ConstView>& results, const QrFactors<ConstView>& g,
            const View& ga, const QrOptions& options = {}, const Context& context = {});

}  // namespace lanewise
