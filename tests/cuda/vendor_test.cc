// The known faults of cuSOLVER and cuBLAS, which the emulation has too, never reach a result.
#include <gmock/gmock.h>

#include "device_fixture.h"
#include "emulation/emulation.h"
#include "support/problem.h"
#include "support/spectra.h"

namespace lanewise::test {
namespace {

using emulation::controls;
using emulation::Flaw;
using Vendor = DeviceTest;

int calls(const char* name) { return emulation::log().calls[name]; }

/// Gives a matrix an entry whose square underflows, and which its first reflector keeps.
void make_graded(Matrix& a, DType dtype) {
  const double tiny = std::ldexp(1, std::ilogb(limits(dtype).smallest_normal) * 3 / 4);
  const Index last = std::min(a.rows(), a.cols()) - 1;
  a(last, 0) = a(0, last) = tiny;
}

/// Each variant of each operation that takes a decomposition from cuSOLVER, on two matrices.
std::vector<Problem> decompositions() {
  Random random;
  const std::array kinds = {Kind::condition_2};
  const std::array dtypes = {DType::float32, DType::complex128, DType::complex64, DType::float64};
  std::vector<Problem> all;
  for (const char* name : {"eigh", "eigvalsh", "qr", "svd", "svdvals", "polar", "lstsq", "pinv"}) {
    for (const Flags& flags : operation_named(name).variants) {
      if (flags.rotation || flags.generalised) continue;
      for (const Index rows : {9, 5}) {
        const Recipe recipe{dtypes.at(all.size() / 2 % dtypes.size()), flags, {7, 2, rows}};
        all.push_back(Problem::sample(operation_named(name), recipe, 2, random, kinds));
      }
    }
  }
  return all;
}

TEST_F(Vendor, AWrongDecompositionIsRedoneAndItsNeighbourIsKept) {
  for (Problem& problem : decompositions()) {
    const Outcome healthy = run(vendor_backend(), problem);
    make_graded(problem.inputs[0].matrices[1], problem.recipe.dtype);
    for (const auto& [flaw, size] : {std::pair{Flaw::largest_value, 641.0},
                                     {Flaw::last_left_vector, 641.0},
                                     {Flaw::last_right_vector, 641.0},
                                     {Flaw::largest_value, kNan}}) {
      controls().flaw = flaw;
      controls().flaw_size = size;
      const Outcome outcome = run(vendor_backend(), problem);
      EXPECT_TRUE(is_accurate(problem, outcome)) << "flaw " << static_cast<int>(flaw);
      EXPECT_TRUE(has_bits_of(outcome, healthy, 0, std::array<Index, 1>{1})) << problem;
    }
  }
}

TEST_F(Vendor, HardMatricesAreAccurateOneAtATime) {
  Random random;
  for (const DType dtype : {DType::float32, DType::complex128}) {
    for (const Matrix& a : hard_matrices(9, 7, dtype, random)) {
      for (const char* name : {"qr", "svd", "svdvals"}) {
        const Problem problem = Problem::given(name, {dtype, {}, {7, 1, 9}}, {{a}});
        EXPECT_TRUE(is_accurate(problem, run(vendor_backend(), problem)));
      }
    }
  }
}

TEST_F(Vendor, ARightDecompositionIsNotRedone) {
  for (Problem& problem : decompositions()) {
    for (Matrix& a : problem.inputs[0].matrices) make_graded(a, problem.recipe.dtype);
    controls().flaw_size = 0;
    const Outcome kept = run(vendor_backend(), problem);
    controls().flaw_size = kNan;
    const Outcome redone = run(vendor_backend(), problem);
    EXPECT_FALSE(has_bits_of(kept, redone)) << problem;
  }
}

TEST_F(Vendor, AnLuThatCusolverMaySpoilIsOursWithItsProducts) {
  const Index n = 19;
  Random random;
  for (const DType dtype : {DType::float32, DType::complex128}) {
    const Problem healthy =
        Problem::sample(operation_named("lu_factor"), {dtype, {}, {n}}, 3, random);
    const Outcome by_vendor = run(vendor_backend(), healthy);
    for (const double entry : {kNan, kInfinity, limits(dtype).largest, 0.0}) {
      Problem problem = healthy;
      Matrix& a = problem.inputs[0].matrices[1];
      for (Index i = entry == 0 ? 0 : n - 1; i < n; ++i) a(i, 2) = entry;
      const Outcome ours = run(blocked_backend(), problem.cycled(1, 1));
      emulation::reset();
      const Outcome outcome = run(vendor_backend(), problem);
      EXPECT_GT(calls("cublasGemm"), 0) << entry;
      EXPECT_EQ(outcome.info[1], ours.info[0]) << entry;
      EXPECT_EQ(outcome.at(1)[1], ours.at(0)[1]) << entry;
      EXPECT_EQ(count_nan(outcome.at(1)[0]), count_nan(ours.at(0)[0])) << entry;
      EXPECT_TRUE(has_bits_of(outcome, by_vendor, 0, std::array<Index, 1>{1})) << entry;
    }
  }
}

TEST_F(Vendor, ACholeskyThatCusolverMaySpoilIsOurs) {
  const Index n = 19;
  Random random;
  for (const DType dtype : {DType::float32, DType::complex128}) {
    const Problem healthy =
        Problem::sample(operation_named("cholesky"), {dtype, {}, {n}}, 3, random);
    emulation::reset();
    const Outcome by_vendor = run(vendor_backend(), healthy);
    EXPECT_TRUE(is_accurate(healthy, by_vendor));
    EXPECT_EQ(calls("cusolverDnPotrf"), 3);
    EXPECT_EQ(calls("cublasGemm"), 0);
    for (const double entry : {kNan, kInfinity, 1e6}) {
      Problem problem = healthy;
      problem.inputs[0].matrices[1](n - 3, 2) = entry;
      const Outcome outcome = run(vendor_backend(), problem);
      EXPECT_THAT(outcome.info, testing::ElementsAre(0, n - 2, 0)) << entry;
      EXPECT_EQ(count_nan(outcome.at(1)[0]), n * n) << entry;
      EXPECT_TRUE(has_bits_of(outcome, by_vendor, 0, std::array<Index, 1>{1})) << entry;
    }
  }
}

TEST_F(Vendor, CublasDividesOnlyByFactorsThatPassedTheirChecks) {
  const Index n = 19;
  for (const auto assume : {Assume::general, Assume::positive_definite}) {
    for (const double scale : {4.0, 0x1p-1060}) {  // the second has no reciprocal
      const Array a = on_device(scaled_identities<double>({scale, 16}, n), {2, n, n});
      emulation::reset();
      const Array x = solve(a, a, {.assume = assume}, {.backend = &vendor_backend()});
      EXPECT_EQ(on_host<double>(x), scaled_identities<double>({1, 1}, n));
      EXPECT_EQ(calls("cublasTrsm"), scale > 1 ? 4 : 2);
    }
  }
}

TEST_F(Vendor, StreamsShareACusolverHandleOnlyOnceItsWorkIsDone) {
  const Index n = 5;
  const Array a = on_device(scaled_identities<double>({2}, n), {n, n});
  const auto on_two_new_streams = [&] {
    const std::array<SideStream, 2> streams;
    std::vector<std::pair<Array, Context>> results;
    for (const int turn : {0, 1, 0, 1}) {
      const Context context{
          .backend = &vendor_backend(), .stream = streams.at(turn).get(), .silent = true};
      results.emplace_back(eigvalsh(a, {}, context), context);
    }
    for (const auto& [w, context] : results) {
      EXPECT_THAT(on_host<double>(w, context), testing::Each(2));
    }
  };
  on_two_new_streams();
  EXPECT_LE(calls("cusolverDnCreate"), 2);
  emulation::reset();
  on_two_new_streams();
  EXPECT_EQ(calls("cusolverDnCreate"), 0);
}

}  // namespace
}  // namespace lanewise::test
