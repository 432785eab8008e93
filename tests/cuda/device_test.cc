// Streams, graphs, memory and scale. These run both under emulation and on a GPU.
#include <gmock/gmock.h>

#include <thread>

#include "device_fixture.h"
#include "support/problem.h"

namespace lanewise::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// A solve and its VJP, captured once on a side stream.
class CapturedSolve {
 public:
  CapturedSolve(const Backend& backend, Index n, cudaStream_t stream)
      : context_{.backend = &backend, .stream = stream},
        a_(DType::float64, {2, n, n}, kGpu, context_),
        b_(DType::float64, {2, n, 1}, kGpu, context_),
        x_(DType::float64, b_.shape(), kGpu, context_),
        gb_(DType::float64, b_.shape(), kGpu, context_),
        ga_(DType::float64, a_.shape(), kGpu, context_),
        info_(DType::int32, {2}, kGpu, context_) {
    cudaGraph_t graph = nullptr;
    gpu::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "begin");
    solve(a_, b_, x_, {.info = info_}, context_);
    solve_vjp(a_, b_, x_, {}, b_, {ga_, gb_}, {}, context_);
    gpu::check(cudaStreamEndCapture(stream, &graph), "end");
    gpu::check(cudaGraphInstantiate(&executable_, graph, 0), "instantiate");
    gpu::check(cudaGraphDestroy(graph), "destroy");
  }
  CapturedSolve(const CapturedSolve&) = delete;
  CapturedSolve& operator=(const CapturedSolve&) = delete;
  ~CapturedSolve() { cudaGraphExecDestroy(executable_); }

  /// Replays it for multiples of the identity, with b and the incoming gradient all 8.
  void expect_right_for(double first, double second) {
    const Index n = a_.rows();
    copy(on_device(scaled_identities<double>({first, second}, n), a_.shape()), a_, context_);
    copy(on_device(std::vector<double>{8}, {1}), b_, context_);
    gpu::check(cudaGraphLaunch(executable_, static_cast<cudaStream_t>(context_.stream)), "launch");
    EXPECT_EQ(on_host<std::int32_t>(info_, context_), (std::vector{0, second == 0 ? 1 : 0}));
    EXPECT_EQ(on_host<double>(x_, context_).front(), 8 / first);
    EXPECT_EQ(on_host<double>(gb_, context_).front(), 8 / first);
    EXPECT_EQ(on_host<double>(ga_, context_).front(), -64 / first / first);
    EXPECT_THAT(on_host<double>(x_, context_).back(),
                testing::NanSensitiveDoubleEq(second == 0 ? kNan : 8 / second));
  }

 private:
  /// Kept until the side stream has read it.
  Array on_device(const std::vector<double>& values, const Shape& shape) {
    return kept_.emplace_back(test::on_device(values, shape));
  }

  Context context_;
  Array a_, b_, x_, gb_, ga_, info_;
  std::vector<Array> kept_;
  cudaGraphExec_t executable_ = nullptr;
};

TEST_F(DeviceTest, ACapturedSolveAndBackwardReplayOnNewData) {
  const SideStream stream;
  for (const auto& [backend, n] : every_method()) {
    SCOPED_TRACE(testing::Message() << backend->name() << ", n=" << n);
    CapturedSolve captured(*backend, n, stream.get());
    captured.expect_right_for(2, 4);
    captured.expect_right_for(16, 0);
  }
}

TEST_F(DeviceTest, ACallThatWouldWaitRefusesToBeCaptured) {
  const SideStream stream;
  const Array a = on_device(scaled_identities<double>({2}, 3), {3, 3});
  const Array x(a.dtype(), a.shape(), kGpu);
  gpu::check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), "begin");
  EXPECT_THAT([&] { inv(a, x, {}, {.stream = stream.get()}); },
              ThrowsMessage<BackendError>(HasSubstr("ask for `info`")));
  cudaGraph_t graph = nullptr;
  EXPECT_EQ(cudaStreamEndCapture(stream.get(), &graph), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
}

TEST_F(DeviceTest, RunningOutOfMemoryLeavesTheDeviceUsable) {
  const Array a = on_device(scaled_identities<double>({2}, 2), {2, 2});
  EXPECT_THROW(inv(a.broadcast_to({Index{1} << 40, 2, 2})), OutOfMemory);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(on_host<double>(inv(a)), scaled_identities<double>({0.5}, 2));
}

TEST_F(DeviceTest, AnArrayMayOutliveItsStream) {
  const Array a = on_device(scaled_identities<double>({2}, 3), {3, 3});
  Array x;
  {
    const SideStream stream;
    x = inv(a, {}, {.stream = stream.get()});
  }
  EXPECT_EQ(on_host<double>(x), scaled_identities<double>({0.5}, 3));
  x = {};
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(DeviceTest, ArraysMayComeAndGoWhileAGraphIsCaptured) {
  const SideStream stream;
  const Context context{.stream = stream.get(), .silent = true};
  const Array a = on_device(scaled_identities<double>({2}, 3), {3, 3});
  const Array x(a.dtype(), a.shape(), kGpu);
  Array older(a.dtype(), a.shape(), kGpu, context);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  gpu::check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), "begin");
  older = {};
  copy(inv(a, {}, context), x, context);
  gpu::check(cudaStreamEndCapture(stream.get(), &graph), "end");
  gpu::check(cudaGraphInstantiate(&executable, graph, 0), "instantiate");
  gpu::check(cudaGraphLaunch(executable, stream.get()), "launch");
  EXPECT_EQ(on_host<double>(x, context), scaled_identities<double>({0.5}, 3));
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

TEST_F(DeviceTest, ADeviceThatIsNotThereIsAnError) {
  EXPECT_THAT([] { Array(DType::float32, {1}, {DeviceKind::cuda, 999}); },
              ThrowsMessage<BackendError>(HasSubstr("cudaSetDevice")));
}

TEST_F(DeviceTest, ManyThreadsMayCallAtOnce) {
  const auto methods = every_method();
  std::vector<std::jthread> threads;
  for (const double scale : {2, 4, 8}) {
    threads.emplace_back([&, scale] {
      for (const auto& [backend, n] : methods) {
        const Array a = on_device(scaled_identities<double>({scale}, n), {n, n});
        const SideStream stream;
        const Context context{.backend = backend, .stream = stream.get()};
        EXPECT_EQ(on_host<double>(inv(a, {}, context), context),
                  scaled_identities<double>({1 / scale}, n));
      }
    });
  }
}

TEST_F(DeviceTest, ComplexMatricesNeedBeAlignedOnlyToTheirParts) {
  for (const auto& [backend, n] : every_method()) {
    std::vector<float> parts(1 + 2 * n * n);
    for (Index i = 0; i < n; ++i) parts[1 + 2 * i * (n + 1) + 1] = 2;  // 2i
    const Array in = on_device(parts, {std::ssize(parts)});
    const Array out = on_device(parts, in.shape());
    const auto matrix = [size = n](const Array& memory) {
      return View(memory.data_as<float>() + 1, DType::complex64, {size, size}, {size, 1}, kGpu);
    };
    inv(matrix(in), matrix(out), {}, {.backend = backend});
    EXPECT_EQ(on_host<float>(out).back(), -0.5) << n;
    matmul(matrix(in), matrix(in), matrix(out), {}, {.backend = backend});
    EXPECT_EQ(on_host<float>(out).end()[-2], -4) << n;
  }
}

TEST_F(DeviceTest, AnAlphaOfZeroKeepsNan) {
  const Array a = on_device(scaled_identities<double>({kNan}, 70), {70, 70});
  EXPECT_TRUE(std::isnan(on_host<double>(matmul(a, a, {.alpha = 0})).front()));
}

TEST_F(DeviceTest, ASmallImaginaryPartOfALargeProductKeepsItsDigits) {
  // Three multiplications would take it as (1 + 2⁻³⁰)(1 + 0) - 1 - 0.
  using Complex = std::complex<float>;
  const Array a = on_device(scaled_identities<Complex>({{1, 0x1p-30}}, 256), {256, 256});
  const Array b = on_device(scaled_identities<Complex>({1}, 256), {256, 256});
  EXPECT_EQ(on_host<Complex>(matmul(a, b)).back(), Complex(1, 0x1p-30));
}

/// The square of (1, t, t, ...), where t² is so small that one running sum never leaves 1.
template <class T, class Wide = T>
void expect_small_terms_to_count(Index count, double t) {
  std::vector<T> entries(count + 1, T(Wide(t)));
  entries.front() = T(Wide(1));
  const Array row = on_device(entries, {1, count + 1});
  const auto sum = static_cast<Wide>(on_host<T>(matmul(row, row.transposed())).front());
  EXPECT_NEAR((std::real(sum) - 1) / (t * t * static_cast<double>(count)), 1, 0.15)
      << to_string(dtype_of<T>);
}

TEST_F(DeviceTest, SmallTermsOfALongSumCountInEveryType) {
  expect_small_terms_to_count<float>(1 << 15, 0x1p-12);
  expect_small_terms_to_count<std::complex<float>>(1 << 15, 0x1p-12);
  expect_small_terms_to_count<double>(1 << 15, 0x1p-27);
  expect_small_terms_to_count<std::complex<double>>(1 << 15, 0x1p-27);
  expect_small_terms_to_count<Float16, float>(1 << 17, 0x1p-12);
  expect_small_terms_to_count<BFloat16, float>(1 << 17, 0x1p-12);
}

TEST_F(DeviceTest, ALongSumIsRightInPiecesSideBySideOrInTurn) {
  Random random;
  const Operation& matmul = operation_named("matmul");
  for (const Flags& flags : matmul.variants) {
    // In turn; side by side, with nothing left over and with a rest.
    for (const Index depth : {1500, 2048, 3100}) {
      const Problem problem =
          Problem::sample(matmul, {DType::complex64, flags, {depth, 3, 2}}, 2, random);
      EXPECT_TRUE(is_accurate(problem, run(blocked_backend(), problem, {{random.pick(kLayouts)}})));
    }
  }
  // The larger result has no room for pieces side by side.
  for (const Index side : {2, 17}) {
    const Recipe recipe{DType::float16, matmul.variants.back(), {17'000, side, side}};
    const Problem problem = Problem::sample(matmul, recipe, 1, random);
    EXPECT_TRUE(is_accurate(problem, run(blocked_backend(), problem)));
  }
}

TEST_F(DeviceTest, CapturedDecompositionsNeedNoLibraryAndNoWait) {
  const SideStream stream;
  const Index n = 19;
  const Array a = on_device(scaled_identities<double>({2}, n), {n, n});
  const Array w(a.dtype(), {n}, kGpu), s(a.dtype(), {n}, kGpu);
  const Array q(a.dtype(), a.shape(), kGpu), r(a.dtype(), a.shape(), kGpu),
      e(a.dtype(), a.shape(), kGpu);
  const Context context{.backend = &vendor_backend(), .stream = stream.get(), .silent = true};
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  gpu::check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), "begin");
  eigvalsh(a, w, {}, context);
  svdvals(a, s, {}, context);
  qr(a, q, r, {}, context);
  expm(a, e, context);
  gpu::check(cudaStreamEndCapture(stream.get(), &graph), "end");
  gpu::check(cudaGraphInstantiate(&executable, graph, 0), "instantiate");
  gpu::check(cudaGraphLaunch(executable, stream.get()), "launch");
  for (const Array* twos : {&w, &s, &r}) EXPECT_EQ(on_host<double>(*twos, context).back(), 2);
  EXPECT_DOUBLE_EQ(on_host<double>(e, context).back(), std::exp(2));
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

TEST_F(DeviceTest, MoreBatchAxesThanAGridHasAreCovered) {
  // Reversed, no two of the five axes merge.
  const Shape shape{2, 3, 2, 4, 3, 1, 1};
  std::vector<double> values(element_count(shape));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i);
  const Array a = on_device(values, shape);
  const Strides backwards{1, 2, 6, 12, 48, 1, 1};
  const Array expected = det(view(values.data(), shape, backwards));
  EXPECT_THAT(on_host<double>(det(a.restrided(shape, backwards))),
              testing::ElementsAreArray(expected.values<double>()));
}

TEST_F(DeviceTest, EveryMatrixOfABatchBeyond65535HasItsOwnInverse) {
  std::vector<float> scales;
  std::vector<float> reciprocals;
  for (int i = 0; i < 70'001; ++i) {
    scales.push_back(static_cast<float>(1 << (i % 7)));
    reciprocals.push_back(1 / scales.back());
  }
  const Array a = on_device(scaled_identities(scales, 2), {70'001, 2, 2});
  EXPECT_TRUE(on_host<float>(inv(a)) == scaled_identities(reciprocals, 2));
}

TEST_F(DeviceTest, TheLastMatrixPast2To31ElementsIsRight) {
  run_only_the_ends_of_grids();
  for (const Index n : {2, 16, 40}) {
    const Index count = (Index{1} << 31) / (n * n) + 11'392;
    const Array a(DType::float32, {count, n, n}, kGpu);
    const Array x(DType::float32, a.shape(), kGpu);
    const View last = x.sliced(0, count - 1, 1);
    copy(on_device(scaled_identities<float>({2}, n), {n, n}), a);
    copy(on_device(scaled_identities<float>({4}, n), {n, n}), a.sliced(0, count - 1, 1));
    inv(a, x, {}, {.silent = true});
    EXPECT_EQ(on_host<float>(last), scaled_identities<float>({0.25}, n));
    matmul(a, a, x);
    EXPECT_EQ(on_host<float>(last), scaled_identities<float>({16}, n));
  }
}

TEST_F(DeviceTest, TwoBatchAxesBeyond65535AreCovered) {
  run_only_the_ends_of_grids();
  const Index side = 65'537;
  const Array table(DType::float16, {side, side, 1, 1}, kGpu);
  const Array ones(DType::float16, {side, 1, 1}, kGpu);
  copy(on_device(std::vector<float>{3}, {1}), ones);
  copy(ones, table);
  EXPECT_EQ(static_cast<float>(
                on_host<Float16>(table.sliced(0, side - 1, 1).sliced(1, side - 1, 1)).front()),
            3);
}

}  // namespace
}  // namespace lanewise::test
