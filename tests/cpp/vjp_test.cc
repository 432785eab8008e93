// The VJPs as a C++ user calls them: what they cost in memory and work, and what they refuse.
#include <gmock/gmock.h>

#include "lanewise/lanewise.h"

namespace lanewise {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::size_t kMegabyte = std::size_t{1} << 20U;

/// Passes the required tasks to the default back end, and counts factorisations and memory.
class Spy final : public Backend {
 public:
  [[nodiscard]] std::string_view name() const override { return "spy"; }

  std::shared_ptr<void> allocate(std::size_t bytes, Device device,
                                 const Context& context) const override {
    held_ += bytes;
    peak_ = std::max(peak_, held_);
    std::shared_ptr<void> memory = Backend::allocate(bytes, device, context);
    return {memory.get(), [this, bytes, memory](void*) { held_ -= bytes; }};
  }

  [[nodiscard]] bool run_any(const AnyTask& task, const Context& context) const override {
    constexpr std::array kRequired = {CopyTask::kName,    CombineTask::kName, MatmulTask::kName,
                                      PermuteTask::kName, LuTask::kName,      SolveTask::kName};
    if (const auto* lu = task.as<LuTask>()) factored_ += element_count(lu->lu.batch_shape());
    if (const auto* solve = task.as<SolveTask>();
        solve != nullptr && solve->form == SolveTask::Form::general) {
      factored_ += element_count(solve->x.batch_shape());
    }
    return std::ranges::count(kRequired, task.name()) != 0 && real_.run_any(task, context);
  }

  [[nodiscard]] Context context() const { return {.backend = this}; }
  [[nodiscard]] Index factored() const { return factored_; }
  [[nodiscard]] std::size_t peak() const { return peak_; }

 private:
  const Backend& real_ = default_backend();
  mutable Index factored_ = 0;
  mutable std::size_t held_ = 0, peak_ = 0;
};

Array filled(const Shape& shape, float value = 0) {
  Array array(DType::float32, shape);
  copy(view(&value, {}), array);
  return array;
}

/// Ones on the diagonal, times `value`.
Array diagonal(const Shape& shape, float value) {
  Array array = filled(shape);
  const Shape lengths = array.batch_shape().followed_by({std::min(array.rows(), array.cols())});
  copy(view(&value, {}),
       array.restrided(lengths, array.strides().without_last(2).followed_by({array.cols() + 1})));
  return array;
}

bool all_equal(const Array& array, float value) {
  const auto values = array.values<float>();
  return std::cmp_equal(std::ranges::count(values, value), values.size());
}

TEST(Vjp, OfABroadcastProductStoresNoExpandedGradient) {
  const Array a = filled({2048, 8, 1, 256}, 1);
  const Array b = filled({8, 256, 256}, 1);
  const Array ga = filled(a.shape());
  const Array gb = filled(b.shape());
  const Spy spy;
  const Array c = matmul(a, b, {}, spy.context());
  matmul_vjp(a, b, c, {.a = ga, .b = gb}, {}, spy.context());
  EXPECT_TRUE(all_equal(ga, 256 * 256));
  EXPECT_TRUE(all_equal(gb, 256 * 2048));
  EXPECT_LT(spy.peak(), (16 + 8) * kMegabyte);  // the result, and a slab or two
}

TEST(Vjp, OfASharedSystemFactorsItOnce) {
  const Array a = diagonal({256, 256}, 2);
  const Array b = filled({20'000, 256, 1}, 4);
  const Array x = filled(b.shape(), 2);
  const Array ga = filled(a.shape());
  const Array gb = filled(b.shape());
  const Spy spy;
  solve_vjp(a, {}, x, {}, x, {ga, gb}, {}, spy.context());
  EXPECT_TRUE(all_equal(ga, -2 * 20'000));
  EXPECT_TRUE(all_equal(gb, 1));
  EXPECT_EQ(spy.factored(), 1);
  EXPECT_LT(spy.peak(), 12 * kMegabyte);
}

TEST(Vjp, OfSolveReusesTheSavedFactors) {
  const Array matrices = diagonal({5, 40, 40}, 2);
  const ConstView repeated = matrices.sliced(0, 0, 1).broadcast_to(matrices.shape());
  for (const auto& [a, distinct] : {std::pair{ConstView(matrices), 5}, {repeated, 1}}) {
    const auto shapes = solve_saved_shape(a.shape());
    const Array factors(DType::float32, shapes.factors);
    const Array pivots(DType::int32, shapes.pivots);
    const Array b = filled({5, 40, 1}, 4);
    const Array ga = filled(a.shape());
    const Spy spy;
    const Array x = solve(a, b, {.saved = {factors, pivots}}, spy.context());
    solve_vjp(a, b, x, {factors, pivots}, b, {.a = ga}, {}, spy.context());
    EXPECT_TRUE(all_equal(ga, -4));
    EXPECT_EQ(spy.factored(), distinct);
  }
}

TEST(Vjp, OfATallLuFormsNoPermutationMatrix) {
  const Array a = diagonal({100'000, 8}, 2);
  const auto [lu, pivots] = lu_factor(a);
  const Array ga = filled(a.shape());
  const Spy spy;
  lu_factor_vjp({}, lu, pivots, filled(a.shape(), 1), ga, spy.context());
  EXPECT_EQ(ga.at<float>({0, 7}), 1);
  EXPECT_EQ(ga.at<float>({99'999, 0}), 0.5F);
  EXPECT_LT(spy.peak(), 8 * kMegabyte);
}

TEST(Vjp, ScratchDoesNotGrowWithTheBatch) {
  const Array a = diagonal({100'000, 8, 8}, 2);
  const Array ga = filled(a.shape());
  const Array gb = filled({8});
  const Array x = filled({100'000, 8}, 1);
  const Spy spy;
  inv_vjp({}, a, a, ga, {}, spy.context());
  EXPECT_EQ(ga.at<float>({99'999, 7, 7}), -8);
  solve_vjp(a, {}, x, {}, x, {ga, gb}, {}, spy.context());
  EXPECT_TRUE(all_equal(ga, -0.5F));
  EXPECT_TRUE(all_equal(gb, 50'000));
  EXPECT_LT(spy.peak(), 6 * kMegabyte);
}

TEST(Vjp, TakesVectorsAndLeavesOutWhatItDoesNotRead) {
  const std::vector<float> stack = {1, 2, 3, 4, 5, 6, 7, 8};
  const ConstView b = view(stack, {2, 2, 2});
  const Array ga = filled({2});
  const Array gadd = filled({});
  matmul_vjp({}, b, filled({2, 2}, 1), {.a = ga, .add = gadd});
  EXPECT_THAT(ga.values<float>(), ElementsAre(14, 22));
  EXPECT_THAT(gadd.values<float>(), ElementsAre(4));

  // Without b, x of shape (2, 2) beside a stack of two matrices is still two vectors.
  const Array a = diagonal({2, 2, 2}, 2);
  const ConstView x = view(stack.data(), {2, 2});
  const Array of_a = filled(a.shape());
  solve_vjp(a, {}, x, {}, filled({2, 2}, -2), {.a = of_a});
  EXPECT_THAT(of_a.values<float>(), ElementsAre(1, 2, 1, 2, 3, 4, 3, 4));
}

TEST(Vjp, MayWriteOverItsInputs) {
  const Array y = diagonal({3, 3}, 2);
  const Array g = filled({3, 3}, 1);
  inv_vjp({}, y, g, g);
  EXPECT_THAT(g.values<float>(), Each(-4));
  matmul_vjp(y, y, g, {.a = g, .b = y});
  EXPECT_THAT(g.values<float>(), Each(-8));
  EXPECT_THAT(y.values<float>(), Each(-8));
}

TEST(Vjp, BadPivotsGiveNanAndNoWildAccess) {
  const Array lu = diagonal({2, 2}, 1);
  const Array g = filled({2, 2}, 1);
  const std::vector<std::int32_t> pivots = {0, 1'000'000};
  const Array ga = filled({2, 2});
  const Array gb = filled({2, 2});
  lu_factor_vjp({}, lu, view(pivots, {2}), g, ga);
  EXPECT_THAT(ga.values<float>(), Each(testing::IsNan()));
  lu_solve_vjp(lu, view(pivots, {2}), g, g, {ga, gb});
  EXPECT_THAT(ga.values<float>(), Each(testing::IsNan()));
  EXPECT_THAT(gb.values<float>(), Each(testing::IsNan()));
}

TEST(Vjp, RefusesWhatDoesNotFit) {
  const Array a = diagonal({3, 3}, 1);
  const Array b = filled({3, 2});
  const Array out = filled({3, 3}, 7);
  const Array wrong = filled({4, 4}, 7);
  const Array pivots(DType::int32, {3});
  const auto refuses = [](const std::function<void()>& call, const char* words) {
    EXPECT_THAT(call, ThrowsMessage<std::invalid_argument>(HasSubstr(words)));
  };
  refuses([&] { matmul_vjp(a, b, a, {.a = out}); }, "matmul_vjp: g must have shape (3, 2)");
  refuses([&] { matmul_vjp(a, {}, b, {.a = out}); }, "b is needed");
  refuses([&] { matmul_vjp(a, a, a, {.a = wrong}); }, "must have shape (3, 3)");
  refuses([&] { matmul_vjp(a, a, a, {.add = wrong}); }, "gradients.add must broadcast");
  refuses([&] { matvec_vjp(a, b, b, {.a = out}); }, "matvec_vjp: the inner lengths");
  refuses([&] { inv_vjp(a, {}, a, out); }, "inv_vjp: inverse must have shape (3, 3), got none");
  refuses([&] { inv_vjp(a, a, b, out); }, "g must have shape (3, 3)");
  refuses([&] { inv_vjp(a, Array(DType::float64, {3, 3}), a, out); }, "inverse must be float32");
  refuses([&] { solve_vjp(a, b, b, {}, a, {.a = out}); }, "solve_vjp: g must have shape (3, 2)");
  refuses([&] { solve_vjp(a, b, {}, {}, b, {.a = out}); }, "x must have shape");
  refuses([&] { solve_vjp(a, b, b, {}, b, {out, wrong}); }, "gradients.b must have shape");
  refuses([&] { solve_vjp(a, b, b, {wrong, pivots}, b, {.a = out}); }, "saved factors must");
  refuses([&] { solve_vjp(a, b, b, {a, {}}, b, {.a = out}); }, "saved pivots must");
  refuses([&] { solve(a, b, {.saved = {wrong, pivots}}); }, "solve: saved factors must");
  refuses([&] { solve_triangular_vjp({}, Triangle::lower, b, b, b, {.a = out}); }, "a is needed");
  refuses([&] { lu_factor_vjp(a, a, {}, a, out); }, "pivots must have shape (3,)");
  refuses([&] { lu_unpack_vjp(b, a, out); }, "gl must have shape (3, 3)");
  refuses([&] { lu_solve_vjp(a, pivots, {}, b, {.a = out}); }, "b is needed");
  refuses([&] { cholesky_vjp(a, a, a, wrong); }, "ga must have shape (3, 3)");
  refuses([&] { cholesky_solve_vjp(b, b, b, {.a = out}); }, "factor must be square");
  refuses([&] { det_vjp(a, a, out); }, "det_vjp: g must have shape ()");
  refuses([&] { slogdet_vjp(a, {}, {}, a, out); }, "g_logabsdet must have shape ()");
  EXPECT_THAT(out.values<float>(), Each(7));
}

}  // namespace
}  // namespace lanewise
