// Fused functions as generated kernels: their layouts, types, loops, and hard items.
#include <gmock/gmock.h>

#include "core/stack.h"
#include "kernel/partition.h"
#include "lanewise/lanewise.h"
#include "programs.h"

namespace lanewise::test {
namespace {

using items::Items;
using testing::HasSubstr;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

class Generated : public DeviceTest {
 protected:
  static Program in_one_kernel(const std::vector<Port>& ports,
                               const std::function<Items(const Items&)>& body) {
    Program program = traced(real_type(ports[0].dtype), ports, body);
    EXPECT_EQ(against_one_kernel(*specialise(program.function()->executable.graph())), "");
    return program;
  }
};

Items filter_step(const Items& x) {
  const Item y = solve(x[0], x[1]);
  return {matmul(x[0], y.conjugated()) * 2.0, sum(y), real(y) > 0.0};
}

TEST_F(Generated, AnItemsBitsDependOnNoLayout) {
  for (const DType dtype : {DType::float32, DType::complex128}) {
    const Program program = in_one_kernel({{dtype, {4, 4}}, {dtype, {4, 11}}}, &filter_step);
    const Array a = random_array(dtype, {2, 3, 2, 3, 2, 8, 4}, 1);
    const Array b = random_array(dtype, {2, 3, 2, 3, 2, 11, 4}, 2);
    const ConstView tall = ConstView(a).sliced(-2, 7, 4, -2);
    const ConstView wide = ConstView(b).transposed();
    const std::vector<std::vector<Given>> layouts{
        {{a, tall}, {b, wide.conjugated()}},
        {{a, tall.sliced(1, 0, 1).sliced(3, 1, 1).transposed()},
         {b, wide.sliced(2, 1, 1).sliced(0, 1, 2, -1)}},
        {{a, ConstView(a).sliced(-2, 0, 4).sliced(4, 0, 1)}, {b, wide}}};
    for (const auto& operands : layouts) {
      const Results found = results_on(standard_backend(), program, operands);
      std::vector<Given> dense;
      for (const Given& x : operands) {
        Shape shape = a.shape();
        shape[-2] = 4, shape[-1] = x.view.cols();
        dense.emplace_back(Array(dtype, shape));
        copy(x.view.broadcast_to(shape), dense.back().memory);
      }
      EXPECT_EQ(found, results_on(standard_backend(), program, dense));
      EXPECT_EQ(found, results_on(blocked_backend(), program, dense));
      expect_as_on_cpu(program, dense, 3000);
    }
  }
}

TEST_F(Generated, SumsWhatAllOrSomeItemsShareAtEveryLength) {
  const DType dtype = DType::float64;
  const Program program =
      in_one_kernel({{dtype, {7, 9}}, {dtype, {9}}, {dtype, {}}},
                    [](const Items& x) -> Items { return {sin(matmul(x[0], x[1])) * x[2]}; });
  const auto check = [&](const Shape& of_matrices, const Shape& of_vectors,
                         const Backend& backend) {
    const auto operands =
        operands_of_vjp(program, {random_array(dtype, of_matrices, 1),
                                  random_array(dtype, of_vectors, 2), random_array(dtype, {}, 3)});
    expect_as_on_cpu(program.derivative(Mode::vjp), operands, 30, backend);
  };
  for (const Index count : {1, 2, 31, 32, 33, 65, 700})
    check({7, 9}, {count, 9}, count < 99 ? standard_backend() : blocked_backend());
  check({3, 1, 7, 9}, {3, 37, 9}, standard_backend());
}

TEST_F(Generated, HasIntegersAndASecondPrecision) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    const DType other = dtype == DType::float64 ? DType::float32 : DType::float64;
    const std::vector<Port> ports{
        {dtype, {5}}, {DType::int64, {5}}, {DType::int32, {}}, {DType::boolean, {5}}};
    const Program program = in_one_kernel(ports, [&](const Items& x) -> Items {
      const Item wide = x[0].astype(other);
      const Item mixed = where(x[3], wide * wide - exp(wide), x[1].astype(other));
      const Item huge = x[1] * x[1] * x[1];
      return {mixed.astype(x[0].dtype()),
              x[0].astype(DType::float16).astype(x[0].dtype()),
              huge - x[2].astype(DType::int64),
              scatter_add(take(x[0], x[1]), huge, {3}),
              x[2] * x[2],
              wide < 0.25,
              (x[0] * 9.0).astype(DType::int32)};
    });
    std::vector<Given> operands{random_array(dtype, {40, 5}, 1)};
    for (const Port& port : std::span(ports).subspan(1))
      operands.emplace_back(
          random_array(port.dtype, port.shape.empty() ? Shape{40} : Shape{40, 5}, 2));
    expect_as_on_cpu(program, operands, dtype == DType::float64 ? 0x1p30 : 4);
  }
}

TEST_F(Generated, LoopsHaveLongSequencesAndCheckpoints) {
  constexpr Index kLength = 1301;
  const DType dtype = DType::float64;
  const Program program =
      in_one_kernel({{dtype, {kLength, 2}}, {dtype, {3, 3}}}, [](const Items& x) -> Items {
        const auto step = [&](const Items& carry, const Items& z) -> items::Scanned {
          const Items settled = items::while_loop(
              [](const Items& y) { return y[0] > 0.5; },
              [](const Items& y) -> Items { return {y[0] * 0.75}; }, {abs(z[0][0]) * 2.0});
          return {{sin(matmul(carry[0], x[1]) * 0.2 + settled[0] * z[0][1])}, {sum(carry[0])}};
        };
        const auto [last, sums] = items::scan(step, {x[1]}, {x[0]});
        return {last[0], sums[0]};
      });
  const std::vector<Given> operands{random_array(dtype, {35, kLength, 2}, 1),
                                    random_array(dtype, {3, 3}, 2)};
  for (const Backend* backend : {&standard_backend(), &blocked_backend()}) {
    expect_as_on_cpu(program, operands, 30, *backend);
    expect_as_on_cpu(program.derivative(Mode::vjp), operands_of_vjp(program, operands), 300,
                     *backend);
  }
}

TEST_F(Generated, AFailureSpoilsEvenTheResultsThatDoNotReadIt) {
  const Program program = in_one_kernel(
      {{DType::float32, {2, 2}}, {DType::int64, {}}},
      [](const Items& x) -> Items { return {inv(x[0]), x[0] + 1.0, x[1] * x[1], x[0] < 2.0}; });
  const Array a = random_array(DType::float32, {3, 2, 2}, 1);
  std::fill_n(a.data_as<float>() + 4, 4, 1.0F);
  expect_as_on_cpu(program, {a, random_array(DType::int64, {3}, 2)}, 30);
}

TEST_F(Generated, ATinyColumnKeepsItsSingularValue) {
  const Program program = in_one_kernel(
      {{DType::float32, {3, 3}}}, [](const Items& x) -> Items { return {log(svdvals(x[0]))}; });
  const Array a(DType::float32, {1, 3, 3});
  for (const float tiny : {1e-25F, 1e-35F}) {  // the square of the second underflows, even scaled
    std::ranges::copy(std::array{2.F, 0.F, 0.F, 0.F, 0.F, tiny, 0.F, 1.F, 0.F}, a.data_as<float>());
    expect_as_on_cpu(program, {a}, 4);
  }
}

TEST_F(Generated, AHermitianFunctionKeepsWhatFitsThoughAnEigenvalueDoesNot) {
  const Program program = in_one_kernel(
      {{DType::float32, {2, 2}}}, [](const Items& x) -> Items { return {sqrtmh(x[0]) * 1e-19}; });
  const Array a(DType::float32, {2, 2, 2});
  std::ranges::copy(std::array{3e38F, 0.F, 2e38F, 2.5e38F, 3e37F, 0.F, 2e37F, 4e37F},
                    a.data_as<float>());
  expect_as_on_cpu(program, {a}, 16);
}

TEST_F(Generated, ASkippedZeroStillMeetsNaN) {
  static const std::vector<double> kSparse{1, 0, 0, 0, 2, 0, 0, 0, 0};
  const Program program = in_one_kernel({{DType::float64, {3, 2}}}, [](const Items& x) -> Items {
    return {matmul(view(kSparse, {3, 3}), x[0])};
  });
  const Array x = random_array(DType::float64, {5, 3, 2}, 1);
  x.values<double>()[7] = kNaN, x.values<double>()[14] = HUGE_VAL;
  expect_as_on_cpu(program, {x}, 0);
}

/// Of order 3: random, singular, indefinite, not finite, and at the ends of the range.
Array hard_matrices(DType dtype, bool with_lost_pivot) {
  const bool is_double = real_type(dtype) == DType::float64;
  const double big = is_double ? 0x1p600 : 0x1p80, most = is_double ? 0x1p1021 : 0x1p125;
  const std::array<double, 9> definite{4, 1, -2, 1, 3, 1, -2, 1, 5};
  std::vector<std::array<double, 9>> all{definite,
                                         {},
                                         {1, 1, 0, 1, 1, 0, 0, 0, 2},
                                         {0, 1, 2, 0, 3, 1, 0, 1, 1},
                                         {2, 0, 0, 0, 0, 0, 0, 0, 3},
                                         {1, 3, 0, 3, 1, 0, 0, 0, 2},
                                         {big, 0, 0, 0, big, 0, 0, 0, 1 / big},
                                         {1 / big, 0, 0, 0, 1 / big, 0, 0, 0, big}};
  for (const double scale : {big, 1 / big, most, 1 / most / 16}) {
    for (double& x : all.emplace_back(definite)) x *= scale;
  }
  all.emplace_back(definite)[3] = kNaN;
  if (with_lost_pivot) all.push_back({1, 2, 3, 3, 6, 9, 0, 1, 7});
  Array matrices(dtype, {std::ssize(all), 3, 3});
  with_compute_type(dtype, [&]<class T>(T) {
    for (Index k = 0; k < matrices.size(); ++k)
      write_element(matrices, k, T(static_cast<RealOf<T>>(all[k / 9][k % 9])));
  });
  return matrices;
}

struct HardCase {
  const char* name;
  Items (*body)(const Item& a);
  bool finds_lost_pivots = false;
};

class GeneratedOnHardItems : public Generated, public testing::WithParamInterface<HardCase> {};

/// Item by item, each result is within rounding of its own size.
TEST_P(GeneratedOnHardItems, HasTheReferencesResultsAndInfo) {
  for (const DType dtype : {DType::float32, DType::complex128}) {
    if (is_complex(dtype) && GetParam().name == std::string_view("svdvals")) continue;  // a call
    const Program program =
        in_one_kernel({{dtype, {3, 3}}}, [](const Items& x) { return GetParam().body(x[0]); });
    const Array matrices = hard_matrices(dtype, GetParam().finds_lost_pivots);
    const Results found = results_on(standard_backend(), program, {matrices});
    const Results right = results_on(find_backend("reference"), program, {matrices});
    const bool is_single = dtype == DType::float32;
    for (std::size_t i = 0; i < right.size(); ++i) {
      const std::size_t each = right[i].size() / matrices.shape()[0];
      for (std::size_t k = 0; k < right[i].size(); ++k) {
        double size = is_single ? 0x1p-126 : 0x1p-1022;
        for (const auto& y : std::span(right[i]).subspan(k / each * each, each))
          size = std::max(size, std::abs(y));
        const auto x = found[i][k], y = right[i][k];
        const bool is_right = std::isfinite(size) && std::isfinite(std::abs(y))
                                  ? std::abs(x - y) <= size * (is_single ? 4e-6 : 1e-14)
                                  : std::isfinite(std::abs(y)) || !std::isfinite(std::abs(x));
        EXPECT_TRUE(is_right) << to_string(dtype) << " item " << k / each << ", result " << i
                              << ": " << x << " for " << y;
      }
    }
  }
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const std::array kHardCases{
    HardCase{"inv", [](const Item& a) -> Items { return {inv(a)}; }, true},
    HardCase{"solve",
             [](const Item& a) -> Items {
               return {solve(a, a[0]), solve(a, a, {.trans = Trans::adjoint})};
             },
             true},
    HardCase{"definite",
             [](const Item& a) -> Items {
               return {solve(a, a[0], {.assume = Assume::positive_definite}), cholesky(a)};
             }},
    HardCase{"lu",
             [](const Item& a) -> Items {
               const auto [lu, pivots] = lu_factor(a);
               return {lu, pivots};
             }},
    HardCase{"lu_solve",
             [](const Item& a) -> Items {
               const auto [lu, pivots] = lu_factor(a);
               return {lu_solve(lu, pivots, a[0])};
             }},
    HardCase{"triangular",
             [](const Item& a) -> Items { return {solve_triangular(a, Triangle::lower, a[0])}; }},
    HardCase{"det",
             [](const Item& a) -> Items {
               const auto [sign, log_abs] = slogdet(a);
               return {det(a), sign, log_abs};
             }},
    HardCase{
        "definite_det",
        [](const Item& a) -> Items { return {det(a, {.assume = Assume::positive_definite})}; }},
    HardCase{
        "cofactor",
        [](const Item& a) -> Items { return {item_of(ops::cofactor({value_of(a)})[0], {3, 3})}; }},
    HardCase{"eigvalsh", [](const Item& a) -> Items { return {eigvalsh(a)}; }},
    HardCase{"svdvals", [](const Item& a) -> Items { return {svdvals(a)}; }},
    HardCase{"qr",
             [](const Item& a) -> Items {
               const auto [q, r] = qr(a);
               return {matmul(q, r), matmul(q.adjoint(), q)};
             }},
};

INSTANTIATE_TEST_SUITE_P(, GeneratedOnHardItems, testing::ValuesIn(kHardCases),
                         [](const auto& each) { return each.param.name; });

TEST_F(Generated, ACapturedLoopAndItsBackwardReplayOnNewData) {
  const Fused power = fuse({0, 0}, [](const Item& x, const Item& bound) {
    return items::while_loop([&](const Items& y) { return y[0] < bound; },
                             [&](const Items& y) -> Items { return {y[0] * x}; }, {bound / 50.0},
                             9)[0];
  });
  const SideStream stream;
  const Context context{.stream = stream.get()};
  const Array x = on_device<double>({0, 0}, {2}), bound = on_device<double>({50}, {});
  const Array y(DType::float64, {2}, kGpu), gx(DType::float64, {2}, kGpu),
      info(DType::int32, {2}, kGpu);
  const Array ones = on_device<double>({1, 1}, {2}), of_bound(DType::float64, {}, kGpu);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  gpu::check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), "begin");
  power.into({x, bound}, {y}, {info}, context);  // which compiles, too
  power.vjp({x, bound}, {ones}, {gx, of_bound}, context);
  gpu::check(cudaStreamEndCapture(stream.get(), &graph), "end");
  gpu::check(cudaGraphInstantiate(&executable, graph, 0), "instantiate");
  for (const double second : {10.0, 1.0}) {
    upload(std::array{3.0, second}.data(), x.data(), 2 * sizeof(double));
    gpu::check(cudaGraphLaunch(executable, stream.get()), "launch");
    EXPECT_EQ(on_host<double>(y, context)[0], 81);
    EXPECT_EQ(on_host<double>(gx, context)[0], 108);
    EXPECT_EQ(on_host<std::int32_t>(info, context), (std::vector{0, second == 1 ? 1001 : 0}));
    EXPECT_TRUE(second == 1 ||
                std::abs(on_host<double>(of_bound, context)[0] - 181.0 / 50) < 1e-14);
  }
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

TEST_F(Generated, TheBitsOfASplitFunctionDependOnNoBatch) {
  const DType dtype = DType::float32;
  const Program program =
      traced(dtype, {{dtype, {3, 3}}, {dtype, {3, 3}}},
             [](const Items& x) -> Items { return {expm(matmul(inv(x[0]) * 0.1, x[1]))}; });
  const Array shared = random_array(dtype, {3, 3}, 1), each = random_array(dtype, {2, 3, 3}, 2);
  Results both = results_on(standard_backend(), program, {shared, each});
  both[0].resize(9);
  EXPECT_EQ(both[0],
            results_on(standard_backend(), program, {shared, {each, each.sliced(0, 0, 1)}})[0]);
}

TEST_F(Generated, WhatIsTooLargeIsSplitAndExplained) {
  const DType dtype = DType::float64;
  const Program program =
      traced(dtype, {{dtype, {10, 10}}, {dtype, {10}}}, [](const Items& x) -> Items {
        const auto step = [&](const Items& y) -> Items {
          return {tanh(solve(x[0] * 0.1 + diag(x[1] + 4.0), y[0]))};
        };
        return items::while_loop([](const Items& y) { return norm(y[0]) > 0.01; }, step,
                                 {cos(x[1])});
      });
  EXPECT_THAT(
      program.explain(&standard_backend()),
      HasSubstr("since no code is generated for solve of float64[10,10]. They are: a kernel of"));
  const std::vector<Given> operands{random_array(dtype, {3, 10, 10}, 1),
                                    random_array(dtype, {3, 10}, 2)};
  expect_as_on_cpu(program, operands, 30);
  expect_as_on_cpu(program.derivative(Mode::vjp), operands_of_vjp(program, operands), 30);
}

}  // namespace
}  // namespace lanewise::test
