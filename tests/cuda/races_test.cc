// No result depends on the order of the threads.
#include <gtest/gtest.h>

#include "device_fixture.h"
#include "emulation/emulation.h"
#include "support/derivatives.h"

namespace lanewise::test {
namespace {

using emulation::controls;
using emulation::Order;
using Races = DeviceTest;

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
    for (const Operation& operation : operations()) {
      for (const Index width : {Index{1}, n}) {
        const Recipe recipe{DType::float32, random.pick(operation.variants), {n, width}};
        const Pullback pullback =
            Pullback::sample(Problem::sample(operation, recipe, 2, random, kinds), random);
        const std::vector<Matrix> expected = results(*backend, pullback, Order::forward);
        for (const Order order : {Order::backward, Order::shuffled}) {
          ASSERT_TRUE(agree(results(*backend, pullback, order), expected))
              << backend->name() << ": " << pullback.problem;
        }
      }
    }
  }
}

}  // namespace
}  // namespace lanewise::test
