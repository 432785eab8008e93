// The C++ interface of loops and derivatives inside fused functions.
#include <gmock/gmock.h>

#include "lanewise/lanewise.h"

namespace lanewise::test {
namespace {

using items::Items;
using items::Scanned;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Of two items with two entries each.
std::vector<std::vector<double>> results_of(const items::ItemsFunction& function) {
  const std::vector<double> given{3, 1, 8, 2};
  std::vector<std::vector<double>> found;
  for (const Array& x : Fused({1}, function)({view(given, {2, 2})}))
    found.emplace_back(x.values<double>().begin(), x.values<double>().end());
  return found;
}

Item power_past_50(const Items& x) {
  return items::while_loop([](const Items& y) { return y[0] < 50.0; },
                           [&](const Items& y) -> Items { return {y[0] * x[0][0]}; }, {1.0})[0];
}

TEST(Control, ScansInEitherDirection) {
  const auto found = results_of([](const Items& x) -> Items {
    const auto step = [](const Items& c, const Items& e) -> Scanned {
      return {{2.0 * c[0] + e[0]}, c};
    };
    const auto doubling = [](const Items& c, const Items&) -> Scanned {
      return {{c[0] + c[0]}, {}};
    };
    return {items::scan(step, {0.0}, x).carry[0],
            items::scan(step, {0.0}, x, {.reverse = true}).ys[0],
            items::scan(doubling, x, {}, {.length = 10}).carry[0]};
  });
  EXPECT_THAT(found, ElementsAre(ElementsAre(7, 18), ElementsAre(1, 0, 2, 0),
                                 ElementsAre(3072, 1024, 8192, 2048)));
}

TEST(Control, EachItemStopsByItselfAndHasItsOwnDerivatives) {
  const auto found = results_of([](const Items& x) -> Items {
    const Items both = items::value_and_grad(power_past_50)(x);
    const auto listed = [](const Items& y) -> Items { return {power_past_50(y)}; };
    return {both[0], both[1], items::hessian(power_past_50)(x)(0, 0),
            items::jvp(listed, x, x).second[0]};
  });
  EXPECT_THAT(found, ElementsAre(ElementsAre(81, 64), ElementsAre(108, 0, 16, 0),
                                 ElementsAre(108, 2), ElementsAre(324, 128)));
}

TEST(Control, AnItemRunsOnlyItsOwnLoops) {
  const auto found = results_of([](const Items& x) {
    const auto endless_at_1 = [](const Items& y) -> Items {
      return {power_past_50({y[0].sliced(0, 1, 1)})};
    };
    return items::cond(
        x[0][1] > 1.0, endless_at_1, [](const Items& y) -> Items { return {-y[0][0]}; }, x);
  });
  EXPECT_THAT(found, ElementsAre(ElementsAre(-3, 64)));
}

TEST(Control, AJacobianHasTheResultsAxesFirst) {
  const auto found = results_of([](const Items& x) -> Items {
    return {items::jacobian([](const Items& y) { return y[1] * y[1][0] * y[0]; }, 1)({2.0, x[0]})};
  });
  EXPECT_THAT(found, ElementsAre(ElementsAre(12, 0, 2, 6, 32, 0, 4, 16)));
}

TEST(Control, MistakesAreNamed) {
  const auto expect_refusal = [](const items::ItemsFunction& function, const char* words) {
    EXPECT_THAT([&] { results_of(function); }, ThrowsMessage<std::exception>(HasSubstr(words)));
  };
  const auto repeating = [](const items::ItemsFunction& body) {
    return [body](const Items& x) {
      return items::while_loop([](const Items& c) { return c[0][0]; }, body, x);
    };
  };
  expect_refusal(repeating([](const Items& c) -> Items { return {c[0], c[0]}; }), "as many parts");
  expect_refusal(repeating([](const Items& c) -> Items { return {c[0][0]}; }), "part 0");
  expect_refusal(repeating([](const Items& c) -> Items { return {c[0].astype(DType::int64)}; }),
                 "the next is int64");
  expect_refusal(repeating([](const Items& c) { return c; }), "not stopped after 10000 steps");
  expect_refusal([](const Items& x) { return items::scan({}, x, {}).carry; }, "xs, or a length");
  expect_refusal([](const Items& x) -> Items { return {items::grad(power_past_50, 1)(x)}; },
                 "no argument 1");
  expect_refusal(
      [](const Items& x) -> Items {
        Item kept;
        std::ignore = items::grad([&](const Items& y) { return kept = sum(y[0]); })(x);
        return {kept};
      },
      "outside the loop or the derivative");
}

}  // namespace
}  // namespace lanewise::test
