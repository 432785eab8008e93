// Each kernel on two matrices, in as few launches as reach them all: for compute-sanitizer, under
// which a launch takes tens of milliseconds.
#include <gmock/gmock.h>

#include "backends/cuda/codegen/tasks.h"
#include "core/stack.h"
#include "device_fixture.h"
#include "lanewise/fuse.h"
#include "lanewise/rounding_tasks.h"
#include "support/derivatives.h"

namespace lanewise::test {
namespace {

using testing::Ne;

class TinyBatches : public DeviceTest, public testing::WithParamInterface<DType> {
 protected:
  Problem sample(std::string_view name, Index n, const Flags& flags) {
    return Problem::sample(operation_named(name), {GetParam(), flags, {n, 2}}, 2, random_);
  }

  void expect_right(const Backend& backend, std::string_view name, Index n,
                    const Flags& flags = {}) {
    const Problem problem = sample(name, n, flags);
    EXPECT_TRUE(is_accurate(problem, run(backend, problem)));
  }

  void expect_right_gradient(const Backend& backend, std::string_view name, Index n,
                             const Flags& flags = {}) {
    const Pullback pullback = Pullback::sample(sample(name, n, flags), random_);
    EXPECT_TRUE(are_accurate(pullback, gradients(backend, pullback)));
  }

 private:
  Random random_;
};

TEST_P(TinyBatches, OfEachFamilyInEachTier) {
  const Index widest_row = 128 * 4 / size_of(GetParam());
  for (const char* name : {"inv", "solve", "cholesky", "solve_triangular", "det"}) {
    for (const Index n : {1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 25, 33, 49, 65, 97}) {
      if (n <= widest_row) expect_right(standard_backend(), name, n);
    }
    for (const Index n : {3, 5, 6}) expect_right(blocked_backend(), name, n);
  }
}

TEST_P(TinyBatches, OfTheBlockedAlgorithms) {
  for (const char* name : {"rcond", "lu_unpack"}) expect_right(blocked_backend(), name, 9);
  for (const Index n : {2, 5, 7}) expect_right_gradient(blocked_backend(), "det", n);
  expect_right(vendor_backend(), "solve", 7);
  expect_right(vendor_backend(), "cholesky", 7);
  expect_right(blocked_backend(), "expm", 9);
  Problem shared = sample("matmul", 9, {});
  shared.inputs[0].shape[0] = 1;
  shared.inputs[0].matrices.resize(1);
  EXPECT_TRUE(is_accurate(shared, run(blocked_backend(), shared)));
}

TEST_P(TinyBatches, OfEachDecompositionInEachTeam) {
  for (const char* name :
       {"eigh", "eig", "sqrtm", "solve_sylvester", "svd", "qr", "lstsq", "expm"}) {
    expect_right(standard_backend(), name, 3);
    expect_right(vendor_backend(), name, 7);
  }
  expect_right(standard_backend(), "lstsq", 3, {.rank = Rank::full});
  expect_right(vendor_backend(), "lstsq", 7, {.rank = Rank::full});
}

TEST_P(TinyBatches, OfTheDerivativesSteps) {
  for (const char* name : {"svd", "qr", "lstsq", "expm", "sqrtmh"}) {
    expect_right_gradient(standard_backend(), name, 3);
  }
  expect_right_gradient(standard_backend(), "eigh", 3, {.generalised = true});
  expect_right_gradient(standard_backend(), "pinv", 3, {.rtol = 0.1});
}

/// Derivatives need them only for complex types.
TEST_P(TinyBatches, OfPeaks) {
  with_compute_type(GetParam(), [&]<class T>(T) {
    const Array columns = on_device(std::vector<T>{1, 3, 4, 2}, {2, 2, 1});
    const Array peaks(columns.dtype(), columns.shape(), kGpu);
    ASSERT_TRUE(standard_backend().run_any(PeakTask{columns, peaks}, {}));
    EXPECT_THAT(on_host<T>(peaks), testing::ElementsAre(T(0), Ne(T(0)), Ne(T(0)), T(0)));
  });
}

/// Only forward mode needs them. The tangents of this tie are the block's 1 and 3, less 2.
TEST_P(TinyBatches, OfClusters) {
  with_compute_type(GetParam(), [&]<class T>(T) {
    using Real = RealOf<T>;
    const auto column = [](Real x) { return on_device(std::vector<Real>(2, x), {1, 2, 1}); };
    const Array m = on_device(std::vector<T>{0, 1, 1, 0}, {1, 2, 2});
    const Array blocks = on_device(std::vector<T>(4), {1, 2, 2});
    const Array w = column(1), slack = column(0), weights = column(0), offsets = column(0);
    ASSERT_TRUE(standard_backend().run_any(ClusterTask{m, w, slack, blocks, weights, offsets}, {}));
    EXPECT_EQ(on_host<T>(blocks), (std::vector<T>{2, 1, 1, 2}));
    EXPECT_EQ(on_host<Real>(weights), std::vector<Real>(2, 1));
    EXPECT_EQ(on_host<Real>(offsets), std::vector<Real>(2, -2));
  });
}

/// It has the function run as a generated kernel, and then call by call, as for large items.
void with_either_path(FunctionRef<void(const Context&)> check) {
  class WithoutKernels final : public Backend {
   public:
    [[nodiscard]] std::string_view name() const override { return "without kernels"; }
    [[nodiscard]] DeviceKind device_kind() const override { return kGpu.kind; }
    [[nodiscard]] std::shared_ptr<void> allocate(std::size_t bytes, Device device,
                                                 const Context& context) const override {
      return standard_backend().allocate(bytes, device, context);
    }
    void download(const void* from, void* to, std::size_t bytes, Device device,
                  const Context& context) const override {
      standard_backend().download(from, to, bytes, device, context);
    }
    [[nodiscard]] bool run_any(const AnyTask& task, const Context& context) const override {
      return task.as<gpu::LimitsTask>() == nullptr && standard_backend().run_any(task, context);
    }
  } const by_calls;
  check({});
  check({.backend = &by_calls});
}

TEST_P(TinyBatches, OfAFusedFunction) {
  const Fused fold = fuse({0}, [](const Item& x) { return where(real(x) > 2.0, x, -x); });
  with_either_path([&](const Context& context) {
    with_compute_type(GetParam(), [&]<class T>(T) {
      const Array x = on_device(std::vector<T>{1, 3}, {2});
      EXPECT_EQ(on_host<T>(fold({x}, {}, context).front()), (std::vector<T>{-1, 3}));
    });
  });
}

TEST_P(TinyBatches, OfIntegersAndGathers) {
  const Fused shuffle = fuse({1, 1}, [](const Item& x, const Item& k) {
    const Item back = take(k, k) - k;
    return std::pair(scatter_add(take(x, k), back * back, {2}), back);
  });
  with_either_path([&](const Context& context) {
    with_compute_type(GetParam(), [&]<class T>(T) {
      const std::vector<Array> found =
          shuffle({on_device(std::vector<T>{1, 3, 4, 2}, {2, 2}),
                   on_device(std::vector<std::int64_t>{1, 0, 1, 1}, {2, 2})},
                  {}, context);
      EXPECT_EQ(on_host<T>(found[0]), (std::vector<T>{0, 4, 4, 0}));
      EXPECT_EQ(on_host<std::int64_t>(found[1]), (std::vector<std::int64_t>{-1, 1, 0, 0}));
    });
  });
}

TEST_P(TinyBatches, OfAFusedFunctionThatFails) {
  const Fused invert = fuse({2}, [](const Item& a) { return inv(a); });
  with_either_path([&](const Context& context) {
    with_compute_type(GetParam(), [&]<class T>(T) {
      const Array a = on_device(std::vector<T>{2, 0}, {2, 1, 1});
      const Array info(DType::int32, {2}, kGpu);
      EXPECT_EQ(on_host<T>(invert({a}, {info}, context).front()).front(), T(0.5));
      EXPECT_THAT(on_host<std::int32_t>(info), testing::ElementsAre(0, 1001));
      EXPECT_THROW(std::ignore = invert({a}, {}, context), LinAlgError);
    });
  });
}

INSTANTIATE_TEST_SUITE_P(, TinyBatches,
                         testing::Values(DType::float32, DType::float64, DType::complex64,
                                         DType::complex128),
                         [](const auto& info) { return std::string(to_string(info.param)); });

}  // namespace
}  // namespace lanewise::test
