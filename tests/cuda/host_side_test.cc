// What the back end asks of the runtime and the libraries, which only the emulation can show.
#include <gmock/gmock.h>

#include <thread>

#include "backends/cuda/vendor/vendor.h"
#include "core/call.h"
#include "device_fixture.h"
#include "emulation/emulation.h"
#include "lanewise/lanewise.h"
#include "support/problem.h"

namespace lanewise::test {
namespace {

using emulation::controls;
using HostSide = DeviceTest;

int calls(const char* name) { return emulation::log().calls[name]; }

TEST_F(HostSide, ASmallOperationIsOneLaunchWithNoTemporaryAndNoWait) {
  for (const Index n : {3, 12, 64}) {
    const Array a = on_device(scaled_identities<double>({2, 4}, n), {2, n, n});
    const Array x(a.dtype(), a.shape(), kGpu);
    const Array info(DType::int32, {2}, kGpu);
    emulation::reset();
    inv(a.transposed(), x, {.info = info});
    solve(a, a.sliced(0, 0, 1), x, {.info = info});
    cholesky(a, x, {.info = info});
    matmul(a, a.transposed(), x);
    EXPECT_EQ(calls("launch"), 4);
    EXPECT_EQ(calls("cudaMallocAsync") + calls("cudaMemcpyAsync") + calls("cudaStreamSynchronize"),
              0);
  }
}

TEST_F(HostSide, AFusedFunctionIsOneLaunchEachWayAndOneMoreForSums) {
  const Fused fused =
      fuse({2, 1}, [](const Item& a, const Item& x) { return tanh(solve(a, x)) * det(a); });
  constexpr Index kCount = 200'000;
  const Array a = on_device(scaled_identities(std::vector<float>(kCount, 2), 2), {kCount, 2, 2});
  const ConstView x = a.sliced(1, 0, 1).restrided({kCount, 2}, {4, 1});
  const Array y(a.dtype(), {kCount, 2}, kGpu), gx(a.dtype(), y.shape(), kGpu),
      ga(a.dtype(), a.shape(), kGpu);
  const Array info(DType::int32, {kCount}, kGpu);
  const auto expect_only = [](int launches, int temporaries, FunctionRef<void()> call) {
    emulation::reset();
    run_only_the_ends_of_grids();
    const std::size_t before = emulation::log().bytes_in_use;
    call();
    EXPECT_EQ(calls("launch"), launches);
    EXPECT_EQ(calls("cudaMallocAsync"), temporaries);
    EXPECT_EQ(calls("cudaMemcpyAsync") + calls("cudaStreamSynchronize"), 0);
    EXPECT_LT(emulation::log().peak_bytes, before + kCount);
  };
  expect_only(1, 0, [&] { fused.into({a, x}, {y}, {info}); });
  expect_only(1, 0, [&] { fused.vjp({a, x}, {y}, {ga, gx}); });
  expect_only(2, 1, [&] { fused.vjp({a.sliced(0, 0, 1), x}, {y}, {ga.sliced(0, 0, 1), gx}); });
  expect_only(1, 0, [&] { fused.into({a, x}, {y}, {info}); });
  EXPECT_EQ(calls("cuModuleLoadData"), 0);
}

TEST_F(HostSide, TheBackwardPassThroughDecompositionsIsOneLaunch) {
  const Fused fused = fuse({2}, [](const Item& a) {
    const auto [u, s, vh] = svd(a);
    return matmul(u * tanh(s), vh) + eigh(a).eigenvectors + qr(a).q + expm(a) + pinv(a) + expmh(a);
  });
  const Array a = on_device(std::vector<float>{1, 2, 3, 5}, {1, 2, 2});
  const Array ga(a.dtype(), a.shape(), kGpu);
  emulation::reset();
  fused.vjp({a}, {a}, {ga});
  EXPECT_EQ(calls("launch"), 1);
  const std::vector<float> values{1, 2, 3, 5};
  std::vector<float> expected(4);
  fused.vjp({view(values, {1, 2, 2})}, {view(values, {1, 2, 2})}, {view(expected, {1, 2, 2})});
  for (std::size_t k = 0; k < expected.size(); ++k)
    EXPECT_NEAR(on_host<float>(ga)[k], expected[k], 1e-5 * std::abs(expected[k]));
}

struct UnportedTask {
  static constexpr std::string_view kName = "unported";
  View x;
  auto operands() { return std::tie(x); }
};

TEST_F(HostSide, ATaskWithNoKernelIsRefusedInTheNameOfItsFunction) {
  const Array x(DType::float64, {2, 2}, kGpu);
  const Context context;
  const Call call("novelty", context, "x", x);
  EXPECT_THAT([&] { call.run(UnportedTask{x}); },
              testing::ThrowsMessage<BackendError>(
                  testing::StrEq("novelty: back end \"cuda\" has no unported kernel")));
  EXPECT_FALSE(call.try_run(UnportedTask{x}));
}

TEST_F(HostSide, ASmallDecompositionIsOneLaunchWithNoTemporaryAndNoWait) {
  for (const Index n : {3, 12, 40}) {
    const Array a = on_device(scaled_identities<double>({2, 4}, n), {2, n, n});
    const Array x(a.dtype(), a.shape(), kGpu), y(a.dtype(), a.shape(), kGpu);
    const Array values(a.dtype(), {2, n}, kGpu);
    const Context silent{.silent = true};
    emulation::reset();
    eigh(a, values, x, {}, silent);
    svd(a, x, values, y, {}, silent);
    qr(a, x, y);
    expm(a, x);
    EXPECT_EQ(calls("launch"), 4);
    EXPECT_EQ(calls("cudaMallocAsync") + calls("cudaStreamSynchronize"), 0);
  }
}

TEST_F(HostSide, AProcessThatUsesOnlyTheSecondDeviceGetsNoContextOnTheFirst) {
  emulation::log().contexts.clear();
  std::jthread([] {
    const Array a(DType::float32, {1, 1}, {DeviceKind::cuda, 1});
    inv(a, {}, {.silent = true});
  }).join();
  EXPECT_THAT(emulation::log().contexts, testing::ElementsAre(1));
}

TEST_F(HostSide, ACallersOwnContextIsUsedAndStaysCurrent) {
  const Index n = 19;
  const Array primary = on_device(scaled_identities<double>({2}, n), {n, n});
  inv(primary, {}, {.backend = &vendor_backend()});  // which leaves handles of the primary context
  std::jthread([&] {
    emulation::enter_new_context(0);
    const void* const own = emulation::current_context();
    const SideStream stream;
    const Context context{.backend = &vendor_backend(), .stream = stream.get()};
    EXPECT_NO_THROW(EXPECT_EQ(on_host<double>(inv(primary, {}, context), context),
                              scaled_identities<double>({0.5}, n)));
    EXPECT_EQ(emulation::current_context(), own);
    inv(Array(DType::float32, {1, 1}, {DeviceKind::cuda, 1}), {}, {.silent = true});
    EXPECT_EQ(emulation::current_context(), own);
  }).join();
}

TEST_F(HostSide, TemporariesOnAnyStreamComeFromThePool) {
  const SideStream stream;
  const Array a = on_device(scaled_identities<double>({2}, 3), {3, 3});
  const Array x(a.dtype(), a.shape(), kGpu);
  emulation::reset();
  sqrtmh(a, x, {}, {.stream = stream.get()});
  EXPECT_GT(calls("cudaMallocAsync"), 0);
  EXPECT_EQ(calls("cudaMalloc"), 0);
}

TEST_F(HostSide, EveryMethodKeepsToTheCallersStreamDeviceAndAllocator) {
  constexpr Device kSecond{DeviceKind::cuda, 1};
  cudaSetDevice(1);
  const SideStream stream;
  cudaSetDevice(0);
  for (const auto& [backend, n] : every_method()) {
    int allocations = 0;
    Context context{.backend = backend, .stream = stream.get()};
    context.allocate = [&, plain = context](std::size_t bytes, Device device) {
      ++allocations;
      return gpu::allocate_on_stream(bytes, device, plain);
    };
    const std::vector values = scaled_identities<double>({2}, n);
    emulation::reset();
    const Array a(DType::float64, {n, n}, kSecond, context);
    cudaSetDevice(1);
    cudaMemcpyAsync(a.data(), values.data(), n * n * 8, cudaMemcpyHostToDevice, stream.get());
    cudaSetDevice(0);
    const Array info(DType::int32, {}, kSecond, context);
    const Array x = inv(a, {.info = info}, context);
    EXPECT_EQ(calls("cudaStreamSynchronize"), calls("cusolverDnGetrf"));
    EXPECT_EQ(calls("cudaMallocAsync"), allocations);
    // Work on any other stream would not have run by now.
    EXPECT_EQ(on_host<double>(x, context), scaled_identities<double>({0.5}, n));
    int current = -1;
    cudaGetDevice(&current);
    EXPECT_EQ(current, 0);
  }
}

TEST_F(HostSide, WhicheverCallFailsTheResultIsAnExceptionAndNoLeak) {
  for (const auto& [backend, n] : {Method{&vendor_backend(), 17}, {&standard_backend(), 64}}) {
    const Array a = on_device(scaled_identities<double>({2}, n), {n, n});
    const std::size_t before = emulation::log().bytes_in_use;
    int failures = 0;
    for (bool injected = true; injected; ++failures) {
      controls().calls_until_failure = failures;
      bool threw = true;
      try {
        inv(a, {}, {.backend = backend});
        threw = false;
      } catch (const BackendError&) {  // NOLINT(bugprone-empty-catch)
      } catch (const OutOfMemory&) {   // NOLINT(bugprone-empty-catch)
      }
      injected = !controls().calls_until_failure;
      ASSERT_EQ(threw, injected) << "at call " << failures;
      ASSERT_EQ(cudaGetLastError(), cudaSuccess);
      ASSERT_EQ(emulation::log().bytes_in_use, before);
      emulation::reset();
    }
    EXPECT_GT(failures, 10);
  }
}

TEST_F(HostSide, TemporariesDoNotGrowWithTheBatch) {
  const auto peak_for = [](Index count) {
    const Array a = on_device(scaled_identities(std::vector<double>(count, 2), 8), {count, 8, 8});
    const Array out(a.dtype(), {count}, kGpu);
    emulation::reset();
    rcond(a, out, {.backend = &blocked_backend()});
    return emulation::log().peak_bytes - emulation::log().bytes_in_use;
  };
  EXPECT_EQ(peak_for(30), peak_for(100));
}

TEST_F(HostSide, CublasReadsTransposedPaddedAndBroadcastFactorsInPlace) {
  using Complex = std::complex<float>;
  const Array a = on_device(scaled_identities<Complex>({{0, 1}, 2, 3}, 70), {3, 70, 70});
  const Array c(a.dtype(), {3, 66, 66}, kGpu);
  const View part = a.sliced(-1, 1, 66).sliced(-2, 1, 66);
  for (const Trans trans : {Trans::none, Trans::transpose, Trans::adjoint}) {
    emulation::reset();
    matmul(part, part.sliced(0, 0, 1), c, {.trans_a = trans, .trans_b = trans});
    EXPECT_EQ(calls("cublasGemm"), 1);
    EXPECT_EQ(calls("launch"), 3);  // for the tables of addresses
    EXPECT_EQ(on_host<Complex>(c).back(), Complex(0, trans == Trans::adjoint ? -3 : 3));
  }
}

TEST_F(HostSide, CublasGetsAtMost65535MatricesACall) {
  const Index count = 65'540;
  const Array row = on_device(std::vector<float>(9 * count, 2), {count, 1, 9});
  const Array c = matmul(row, row.transposed(), {}, {.backend = &blocked_backend()});
  EXPECT_EQ(calls("cublasGemm"), 2);
  EXPECT_TRUE(on_host<float>(c) == std::vector<float>(count, 36));
}

TEST_F(HostSide, ASharedMatrixIsFactoredOnceAndItsVectorsSolvedTogether) {
  const Index n = 19;
  const Array a = on_device(scaled_identities<double>({2}, n), {n, n});
  const auto products_for = [&](Index count) {
    const Array b = on_device(std::vector<double>(count * n, 1), {count, n, 1});
    emulation::reset();
    const Array x = solve(a, b, {}, {.backend = &vendor_backend()});
    EXPECT_EQ(on_host<double>(x), std::vector<double>(count * n, 0.5));
    EXPECT_EQ(calls("cusolverDnGetrf"), 1);
    return calls("cublasGemm");
  };
  EXPECT_EQ(products_for(20), products_for(200));
}

TEST_F(HostSide, CusolverTakesOnlyAFewLargeMatrices) {
  const Context context;
  const gpu::Tuning tuning;
  const gpu::Queue queue(kGpu, context, tuning);
  const auto suits = [&](const Shape& shape) {
    return gpu::lu_suits_cusolver(queue, {nullptr, DType::float32, shape, shape, kGpu});
  };
  EXPECT_TRUE(suits({1, 512, 512}));
  EXPECT_TRUE(suits({4, 4096, 2048}));
  EXPECT_FALSE(suits({2, 512, 512}));
  EXPECT_FALSE(suits({1, 100'000, 8}));
  EXPECT_FALSE(suits({1, 46'341, 46'341}));  // its sizes are 32-bit
  const auto stack = [](Index count, Index n) {
    return ConstView(nullptr, DType::float32, {count, n, n}, {n * n, n, 1}, kGpu);
  };
  EXPECT_TRUE(gpu::cholesky_suits_cusolver(queue, stack(4, 1024)));
  EXPECT_FALSE(gpu::cholesky_suits_cusolver(queue, stack(5, 1024)));
  EXPECT_TRUE(gpu::eigh_suits_cusolver(queue, stack(64, 96)));
  EXPECT_FALSE(gpu::eigh_suits_cusolver(queue, stack(1000, 96)));
  EXPECT_FALSE(gpu::eigh_suits_cusolver(queue, stack(1, 64)));  // for the same bits
}

TEST_F(HostSide, ADeviceWithLittleSharedMemoryGetsTheSameAccuracy) {
  controls().shared_limit = 64 * 1024;  // Turing's
  Random random;
  for (const Operation& operation : operations()) {
    for (const Index n : {2, 32, 56, 70}) {
      const Recipe recipe{DType::complex128, operation.variants.front(), {n, n}};
      const Problem problem = Problem::sample(operation, recipe, n == 2 ? 600 : 1, random);
      ASSERT_TRUE(is_accurate(problem, run(standard_backend(), problem)));
    }
  }
}

}  // namespace
}  // namespace lanewise::test
