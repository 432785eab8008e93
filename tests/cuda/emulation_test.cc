// The emulation catches each kind of fault that it is there for.
#include <gtest/gtest.h>

#include "backends/cuda/kernels/launch.cuh"
#include "device_fixture.h"
#include "emulation/emulation.h"

namespace lanewise::test {
namespace {

using gpu::shared_at;
using gpu::thread_index;
using Emulation = DeviceTest;

constexpr std::size_t kSharedBytes = 256;

template <class Kernel>
cudaError_t run(Kernel kernel, dim3 grid = 1, unsigned threads = 64,
                std::size_t bytes = kSharedBytes) {
  cudaLaunchConfig_t config{};
  config.gridDim = grid;
  config.blockDim = threads;
  config.dynamicSmemBytes = bytes;
  cudaLaunchKernelEx(&config, gpu::run_kernel<Kernel>, kernel);
  cudaStreamSynchronize(nullptr);
  return cudaGetLastError();
}

TEST_F(Emulation, RefusesALaunchBeyondTheLimits) {
  const auto nothing = [] {};
  EXPECT_EQ(run(nothing, {1, 2, 2}, 256, 48 * 1024), cudaSuccess);
  EXPECT_NE(run(nothing, {1, 65536}), cudaSuccess);
  EXPECT_NE(run(nothing, 0), cudaSuccess);
  EXPECT_NE(run(nothing, 1, 288), cudaSuccess);
  EXPECT_NE(run(nothing, 1, 32, 48 * 1024 + 1), cudaSuccess);
}

TEST_F(Emulation, CatchesABarrierThatSomeThreadsMiss) {
  EXPECT_DEATH(run([] {
                 if (thread_index() < 32) gpu::sync_block();
               }),
               "did not all reach the same barrier");
}

TEST_F(Emulation, CatchesAShuffleThatSomeLanesMiss) {
  EXPECT_DEATH(run([] {
                 if (thread_index() % 2 == 0) gpu::from_lane(32, 1, 0);
               }),
               "did not all make the same call");
  EXPECT_DEATH(run([] { __syncwarp(0xFFFFU); }), "leaves out some lanes");
  EXPECT_DEATH(run([] { gpu::from_lane(16, 1, 16); }), "outside its group");
}

TEST_F(Emulation, CatchesAccessesOutOfBounds) {
  EXPECT_DEATH(run([] { shared_at<int>(4)[thread_index()] = 0; }), "use-after-poison");
  const Array array(DType::int32, {63}, kGpu);
  EXPECT_DEATH(run([to = array.data_as<int>()] { to[thread_index()] = 0; }), "buffer-overflow");
}

TEST_F(Emulation, CatchesMisalignedAccesses) {
  const Array array(DType::float64, {2}, kGpu);
  EXPECT_DEATH(
      run([from = array.data_as<double>()] { gpu::start_copy(shared_at<double>(4), from); }),
      "copy is misaligned");
  EXPECT_DEATH(run([] { shared_at<gpu::Complex<double>>(8)->re = 0; }), "misaligned address");
}

TEST_F(Emulation, SharedMemoryIsNanUntilACopyIsWaitedFor) {
  emulation::controls().order = emulation::Order::forward;
  const Array array = on_device(std::vector<float>{1, 0, 0}, {3});
  run([values = array.data_as<float>()] {
    if (thread_index() == 0) gpu::start_copy(shared_at<float>(0), values);
    gpu::sync_block();
    values[1] = *shared_at<float>(0);
    gpu::sync_block();
    gpu::finish_copies();
    values[2] = *shared_at<float>(0);
  });
  EXPECT_TRUE(std::isnan(on_host<float>(array)[1]));
  EXPECT_EQ(on_host<float>(array)[2], 1);
}

}  // namespace
}  // namespace lanewise::test
