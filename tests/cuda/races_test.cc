// No result depends on the order of the threads, and this check would notice if one did.
#include <gtest/gtest.h>

#include "device_fixture.h"
#include "emulation/emulation.h"
#include "support/derivatives.h"

namespace lanewise::test {
namespace {

using emulation::controls;
using emulation::Order;
using Races = DeviceTest;

constexpr std::array kOrders = {Order::forward, Order::backward, Order::shuffled};

/// The operation's results and gradients, with the threads in one order.
std::vector<Matrix> results(const Backend& backend, const Pullback& pullback, Order order) {
  controls().order = order;
  Stacks stacks = run(backend, pullback.problem, {.silent = true}).outputs;
  if (has_derivative(*pullback.problem.operation)) {
    for (Stack& gradient : gradients(backend, pullback)) stacks.push_back(std::move(gradient));
  }
  std::vector<Matrix> all;
  for (const Stack& stack : stacks) {
    all.insert(all.end(), stack.matrices.begin(), stack.matrices.end());
  }
  return all;
}

bool agree(const std::vector<Matrix>& a, const std::vector<Matrix>& b) {
  return std::ranges::equal(a, b, same_bits);
}

TEST_F(Races, EveryOperationHasTheSameBitsInEveryOrder) {
  Random random;
  const std::array kinds = {Kind::benign, Kind::near_overflow};
  std::vector<Method> methods = every_method();
  methods.push_back({&standard_backend(), 27});
  methods.push_back({&standard_backend(), 70});  // whose rows span three warps
  for (const auto& [backend, n] : methods) {
    for (const Operation* operation : operations_on(*backend)) {
      for (const Index width : {Index{1}, n}) {
        const Recipe recipe{DType::float32, random.pick(operation->variants), {n, width}};
        const Pullback pullback =
            Pullback::sample(Problem::sample(*operation, recipe, 2, random, kinds), random);
        const std::vector<Matrix> expected = results(*backend, pullback, Order::forward);
        for (const Order order : {Order::backward, Order::shuffled}) {
          ASSERT_TRUE(agree(results(*backend, pullback, order), expected))
              << backend->name() << ": " << pullback.problem;
        }
      }
    }
  }
}

struct Workload {
  const char* operation;
  Index n, width;
  /// Barriers on its path that only other shapes, jobs or failing matrices depend on. Mostly they
  /// end a step, and in this job the next barrier comes before anything reads what the step wrote.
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

  // Removing one may also send an index out of bounds, which ends the process too.
  const auto die_unless_right = [&](std::size_t barrier) {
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
                         testing::Values(Workload{"lu_factor", 27, 1, 1}, Workload{"inv", 27, 1, 1},
                                         Workload{"cholesky", 27, 1}, Workload{"solve", 27, 1, 1},
                                         Workload{"lu_factor", 70, 1, 3},
                                         Workload{"cholesky", 70, 1, 1},
                                         Workload{"solve", 70, 40, 3}, Workload{"matmul", 40, 40}),
                         [](const auto& info) {
                           return info.param.operation + ("_" + std::to_string(info.param.n));
                         });

}  // namespace
}  // namespace lanewise::test
