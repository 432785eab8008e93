// lanewise: batched dense linear algebra.
//
// Each `*_vjp` turns the gradient `g` of an operation's result into those of its operands. It takes
// the forward call's operands, results and options; an operand or result that it does not read may
// be absent. A gradient has its operand's shape, summed over broadcast axes, and for complex types
// is ∂loss/∂re + i ∂loss/∂im. A VJP never throws or waits on account of the data: a matrix that
// failed gives NaN, or zero if its `g` is zero.
#pragma once

// IWYU pragma: begin_exports
#include "lanewise/array.h"
#include "lanewise/backend.h"
#include "lanewise/cholesky.h"
#include "lanewise/context.h"
#include "lanewise/det.h"
#include "lanewise/eigen.h"
#include "lanewise/equations.h"
#include "lanewise/error.h"
#include "lanewise/expm.h"
#include "lanewise/fuse.h"
#include "lanewise/least_squares.h"
#include "lanewise/lu.h"
#include "lanewise/matmul.h"
#include "lanewise/qr.h"
#include "lanewise/schur.h"
#include "lanewise/solve.h"
#include "lanewise/svd.h"
#include "lanewise/view.h"
// IWYU pragma: end_exports
