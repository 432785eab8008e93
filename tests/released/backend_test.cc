// Which of its virtuals reach an outside back end. operations_test.cc checks its answers.
#include "lanewise/backend.h"

#include <gmock/gmock.h>

#include "accelerator.h"
#include "lanewise/cuda.h"
#include "lanewise/fused_tasks.h"

namespace released {
namespace {

namespace lw = lanewise;
using testing::Contains;
using testing::ElementsAre;
using testing::Key;
using testing::Not;

class Backend : public testing::Test {
 protected:
  static lw::Array matrix(std::vector<double> values) {
    accelerator();
    lw::Array array(lw::DType::float64, {2, 2}, kAccelerator);
    std::ranges::copy(values, array.values<double>().begin());
    return array;
  }

  Calls calls;
  const lw::Context context = {.stream = &calls};
  const lw::Array a = matrix({2, 0, 0, 4});
  const lw::Array out = matrix({0, 0, 0, 0});
};

TEST_F(Backend, GetsEveryKindOfTask) {
  lw::copy(a, out, context);
  lw::matmul(a, a, {}, context);
  const auto [lu, pivots] = lw::lu_factor(a, {}, context);
  lw::lu_unpack(lu, pivots, context);
  lw::cholesky_vjp(a, lw::cholesky(a, {}, context), a, out, {}, context);
  lw::inv(a, {}, context);
  lw::det_vjp(a, lw::det(a, {}, context), out, {}, context);
  lw::rcond(a, context);
  for (const char* name : {"allocate", "download", "copy", "matmul", "lu", "permute", "cholesky",
                           "solve", "det", "rcond", "combine", "cofactor"}) {
    EXPECT_THAT(calls, Contains(Key(name)));
  }
}

TEST_F(Backend, MayTakeAWholeDerivative) {
  lw::inv_vjp({}, a, matrix({1, 2, 3, 4}), out, {}, context);
  EXPECT_THAT(out.values<double>(), ElementsAre(-4, -16, -24, -64));
  EXPECT_EQ(calls["inv_vjp"], 1);
  EXPECT_THAT(calls, Not(Contains(Key("matmul"))));
}

TEST_F(Backend, MayDeclineOne) {
  lw::inv_vjp({}, a, matrix({1, 2, 3, 4}), out, {lw::Assume::positive_definite}, context);
  EXPECT_THAT(out.values<double>(), ElementsAre(-4, -20, -20, -64));
  EXPECT_EQ(calls["inv_vjp declined"], 1);
}

TEST_F(Backend, DeclinesThoseThatItDoesNotOverride) {
  using Form = lw::SolveTask::Form;
  const lw::Backend& base = accelerator();
  EXPECT_FALSE(base.try_run(lw::SolveVjpTask{.form = Form::general,
                                             .a = a,
                                             .pivots = {},
                                             .x = a,
                                             .g = a,
                                             .ga = out,
                                             .gb = {},
                                             .transposed = false,
                                             .unit_diagonal = false},
                            context));
  EXPECT_FALSE(base.try_run(lw::LuVjpTask{.lu = a, .pivots = {}, .g = a, .ga = out}, context));
  EXPECT_FALSE(base.try_run(lw::CholeskyVjpTask{.l = a, .g = a, .ga = out}, context));
  EXPECT_FALSE(base.try_run(lw::InvVjpTask{.y = a, .g = a, .ga = out, .hermitian = true}, context));
  EXPECT_THAT(out.values<double>(), testing::Each(0));
}

TEST_F(Backend, ThrowsForATaskThatItDoesNotOverride) {
  struct Bare final : lw::Backend {
    [[nodiscard]] std::string_view name() const override { return "bare"; }
  } const bare;
  EXPECT_EQ(bare.device_kind(), lw::DeviceKind::cpu);
  EXPECT_THROW(bare.run(lw::RcondTask{}, {}), lw::BackendError);
}

TEST_F(Backend, IsInTheRegistry) {
  EXPECT_THAT(lw::backends(), Contains(&accelerator()));
  EXPECT_EQ(&lw::find_backend("accelerator"), &accelerator());
  EXPECT_EQ(&lw::default_backend(kAccelerator.kind), &accelerator());
  EXPECT_THROW(lw::find_backend("abacus"), lw::ValueError);

  const lw::Backend& before = lw::default_backend();
  lw::set_default_backend(lw::find_backend("reference"));
  EXPECT_EQ(lw::default_backend().name(), "reference");
  lw::set_default_backend(before);
}

// A kernel may index its own tables by these, or write them to a device.
template <class Enum, class... Rest>
constexpr bool count_from_zero(Enum first, Rest... rest) {
  int position = 0;
  return static_cast<int>(first) == 0 && ((static_cast<int>(rest) == ++position) && ...);
}
using Form = lw::SolveTask::Form;
using Part = lw::CopyTask::Part;
using Diagonal = lw::CopyTask::Diagonal;
using lw::DType;
static_assert(count_from_zero(Form::general, Form::positive_definite, Form::lu, Form::cholesky,
                              Form::lower, Form::upper));
static_assert(count_from_zero(Part::all, Part::lower, Part::upper));
static_assert(count_from_zero(Diagonal::keep, Diagonal::zero, Diagonal::one));
static_assert(count_from_zero(DType::float32, DType::float64, DType::complex64, DType::complex128,
                              DType::float16, DType::bfloat16, DType::int32));
static_assert(count_from_zero(lw::Trans::none, lw::Trans::transpose, lw::Trans::adjoint));
static_assert(count_from_zero(lw::Assume::general, lw::Assume::positive_definite));
static_assert(count_from_zero(lw::Triangle::lower, lw::Triangle::upper));
static_assert(lw::Status::kFailed == 1 && lw::Status::kBadPivots == 2);

static_assert(std::same_as<decltype(lw::make_cuda_backend()), std::unique_ptr<lw::Backend>>);

}  // namespace
}  // namespace released
