// The check for races would notice a missing barrier, and the kernels have few to spare.
#include <gtest/gtest.h>
#include <sys/resource.h>

#include "device_fixture.h"
#include "emulation/emulation.h"
#include "support/problem.h"

namespace lanewise::test {
namespace {

using emulation::controls;
using emulation::Order;

constexpr std::array kOrders = {Order::forward, Order::backward, Order::shuffled};

struct Workload {
  const char* operation;
  Index n, width;
  /// Barriers on its path that only other shapes, jobs or failing matrices depend on. Mostly they
  /// end a step, and in this job the next barrier comes before anything reads what the step wrote.
  /// In the warp tier they also lie beside shuffles, which the emulation cannot tell from barriers.
  int spare = 0;
};

class RemovedBarrier : public DeviceTest, public testing::WithParamInterface<Workload> {};

TEST_P(RemovedBarrier, IsCaught) {
  const auto [name, n, width, spare] = GetParam();
  Random random;
  const std::array kinds = {Kind::condition_2};
  const Problem problem =
      Problem::sample(operation_named(name), {DType::float32, {}, {n, width}}, 3, random, kinds);
  controls().order = Order::forward;
  const Outcome expected = run(standard_backend(), problem);
  ASSERT_TRUE(is_accurate(problem, expected));
  const std::size_t barriers = emulation::log().barriers.size();
  ASSERT_GE(barriers, spare + 2);

  // Removing one may also send an index out of bounds, or keep a loop from ending. Those end the
  // process too.
  const auto die_unless_right = [&](std::size_t barrier) {
    constexpr rlimit kProcessorSeconds{5, 5};
    setrlimit(RLIMIT_CPU, &kProcessorSeconds);
    controls().removed_barrier = barrier;
    for (const Order order : kOrders) {
      controls().order = order;
      if (!has_bits_of(run(standard_backend(), problem), expected)) std::abort();
    }
  };
  // There is no such barrier, so this shows that a child does not die of something else.
  ASSERT_EXIT((die_unless_right(barriers), std::_Exit(0)), testing::ExitedWithCode(0), "");
  std::vector<std::size_t> missed;
  for (std::size_t barrier = 0; barrier < barriers; ++barrier) {
    const auto note = [&](int status) {
      if (status == 0) missed.push_back(barrier);
      return true;
    };
    EXPECT_EXIT((die_unless_right(barrier), std::_Exit(0)), note, "");
  }
  EXPECT_EQ(std::ssize(missed), spare) << testing::PrintToString(missed) << " of " << barriers;
}

INSTANTIATE_TEST_SUITE_P(, RemovedBarrier,
                         testing::Values(Workload{"lu_factor", 27, 1, 2}, Workload{"inv", 27, 1, 3},
                                         Workload{"cholesky", 27, 1, 2},
                                         Workload{"solve", 27, 1, 2}, Workload{"solve", 40, 1, 2},
                                         Workload{"lu_factor", 70, 1, 3},
                                         Workload{"cholesky", 70, 1}, Workload{"eigh", 12, 12, 5},
                                         Workload{"svd", 12, 12, 6}, Workload{"qr", 40, 40, 5},
                                         Workload{"expm", 12, 12, 3}, Workload{"solve", 70, 40, 3},
                                         Workload{"matmul", 40, 41}),
                         [](const auto& info) {
                           return info.param.operation + ("_" + std::to_string(info.param.n));
                         });

}  // namespace
}  // namespace lanewise::test
