// The operations of item.h.
#include "core/message.h"
#include "fuse/recording.h"
#include "lanewise/error.h"

namespace lanewise::items {
namespace {

template <class Options = Flags>
std::vector<Item> call(
    const Operation& operation, const Each<Item>& operands, const Options& options = {},
    FunctionRef<void(Flags&)> adjust = [](Flags&) {}) {
  Settings settings = options;
  bool has_view = static_cast<bool>(settings.info);
  if constexpr (requires { options.add; }) has_view = static_cast<bool>(options.add);
  if constexpr (requires { options.b; }) has_view = has_view || options.b;
  if constexpr (requires { options.saved; }) has_view = has_view || options.saved.factors;
  if (has_view)
    throw ValueError(message(operation.name, ": in a fused function its options can hold no view"));
  adjust(settings.flags);
  return Recording::current().call(operation, operands, settings.flags);
}

}  // namespace

Item matmul(const Item& a, const Item& b, const MatmulOptions& options) {
  return call(ops::matmul, {a, b}, options)[0];
}
Item matvec(const Item& a, const Item& x, const MatvecOptions& options) {
  return call(ops::matvec, {a, x}, options)[0];
}
Item inv(const Item& a, const InvOptions& options) { return call(ops::inv, {a}, options)[0]; }
Item solve(const Item& a, const Item& b, const SolveOptions& options) {
  return call(ops::solve, {a, b}, options)[0];
}

Item solve_triangular(const Item& a, Triangle triangle, const Item& b,
                      const SolveTriangularOptions& options) {
  return call(ops::solve_triangular, {a, b}, options,
              [&](Flags& flags) { flags.triangle = triangle; })[0];
}

LuFactors<Item> lu_factor(const Item& a, const LuFactorOptions& options) {
  const auto found = call(ops::lu_factor, {a}, options);
  return {found[0], found[1]};
}

LuParts<Item> lu_unpack(const Item& lu, const Item& pivots) {
  const auto found = call(ops::lu_unpack, {lu, pivots});
  return {found[0], found[1], found[2]};
}

Item lu_solve(const Item& lu, const Item& pivots, const Item& b, const LuSolveOptions& options) {
  return call(ops::lu_solve, {lu, pivots, b}, options)[0];
}

Item cholesky(const Item& a, const CholeskyOptions& options) {
  return call(ops::cholesky, {a}, options)[0];
}

Item cholesky_solve(const Item& factor, const Item& b, const CholeskySolveOptions& options) {
  return call(ops::cholesky_solve, {factor, b}, options)[0];
}

Item det(const Item& a, const DetOptions& options) { return call(ops::det, {a}, options)[0]; }

std::pair<Item, Item> slogdet(const Item& a, const DetOptions& options) {
  const auto found = call(ops::slogdet, {a}, options);
  return {found[0], found[1]};
}

Item rcond(const Item& a) { return call(ops::rcond, {a})[0]; }

Eigenpairs<Item> eigh(const Item& a, const EighOptions& options, const Item& b) {
  const auto found = call(ops::eigh, {a, b}, options);
  return {found[0], found[1]};
}

Item eigvalsh(const Item& a, const EighOptions& options, const Item& b) {
  return call(ops::eigvalsh, {a, b}, options)[0];
}

Eigenpairs<Item> eig(const Item& a) {
  const auto found = call(ops::eig, {a});
  return {found[0], found[1]};
}

Item eigvals(const Item& a) { return call(ops::eigvals, {a})[0]; }

Item sqrtm(const Item& a) { return call(ops::sqrtm, {a})[0]; }
Item logm(const Item& a) { return call(ops::logm, {a})[0]; }

Item solve_sylvester(const Item& a, const Item& b, const Item& q) {
  return call(ops::solve_sylvester, {a, b, q})[0];
}

Item solve_continuous_lyapunov(const Item& a, const Item& q) {
  return call(ops::solve_continuous_lyapunov, {a, q})[0];
}

Item solve_discrete_lyapunov(const Item& a, const Item& q) {
  return call(ops::solve_discrete_lyapunov, {a, q})[0];
}

Item solve_continuous_are(const Item& a, const Item& b, const Item& q, const Item& r) {
  return call(ops::solve_continuous_are, {a, b, q, r})[0];
}

Item solve_discrete_are(const Item& a, const Item& b, const Item& q, const Item& r) {
  return call(ops::solve_discrete_are, {a, b, q, r})[0];
}

SchurFactors<Item> schur(const Item& a, const SchurOptions& options) {
  const auto found = call(ops::schur, {a}, options);
  return {found[0], found[1]};
}

Item powmh(const Item& a, double p, const HermitianOptions& options) {
  return call(ops::powmh, {a}, options, [&](Flags& flags) { flags.power = p; })[0];
}

Item logmh(const Item& a, const HermitianOptions& options) {
  return call(ops::logmh, {a}, options)[0];
}
Item expmh(const Item& a, const HermitianOptions& options) {
  return call(ops::expmh, {a}, options)[0];
}
Item sqrtmh(const Item& a, const HermitianOptions& options) {
  return call(ops::sqrtmh, {a}, options)[0];
}
Item expm(const Item& a) { return call(ops::expm, {a})[0]; }

QrFactors<Item> qr(const Item& a, const QrOptions& options) {
  const auto found = call(ops::qr, {a}, options);
  return {found[0], found[1]};
}

SvdFactors<Item> svd(const Item& a, const SvdOptions& options) {
  const auto found = call(ops::svd, {a}, options);
  return {found[0], found[1], found[2]};
}

Item svdvals(const Item& a) { return call(ops::svdvals, {a})[0]; }

PolarFactors<Item> polar(const Item& a, const PolarOptions& options) {
  const auto found = call(ops::polar, {a}, options);
  return {found[0], found[1]};
}

LeastSquares<Item> lstsq(const Item& a, const Item& b, const LstsqOptions& options) {
  const auto found = call(ops::lstsq, {a, b}, options);
  return {found[0], found[1], found[2]};
}

Item pinv(const Item& a, const PinvOptions& options) { return call(ops::pinv, {a}, options)[0]; }
Item matrix_rank(const Item& a, const PinvOptions& options) {
  return call(ops::matrix_rank, {a}, options)[0];
}

}  // namespace lanewise::items
