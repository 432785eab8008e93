// The pool and concurrent callers. These are the tests that ThreadSanitizer runs.
#include <gmock/gmock.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <thread>

#include "core/pool.h"
#include "support/fixtures.h"

namespace lanewise::test {
namespace {

/// A batch that is worth several threads, and the outcome of its first few on one.
struct Job {
  Problem problem;
  Outcome expected;
};

Job make_job(std::string_view name, Index n) {
  Random random;
  const Problem few =
      Problem::sample(operation_named(name), {DType::float32, {}, {n, 2}}, 3, random);
  return {few.cycled(0, 3 + 150'000 / (n * n + 16)), run(default_backend(), few, {.threads = 1})};
}

testing::AssertionResult repeats(const Job& job, int threads = 0) {
  return has_bits_of(run(default_backend(), job.problem, {.threads = threads}), job.expected);
}

constexpr std::size_t kCallers = 4;

void on_each_caller(const std::function<void(std::size_t caller)>& work) {
  std::array<std::thread, kCallers> callers;
  for (std::size_t i = 0; i < kCallers; ++i) callers[i] = std::thread(work, i);
  for (std::thread& caller : callers) caller.join();
}

TEST(Threads, ManyCallersShareThePoolWhileItsSizeChanges) {
  const int before = get_num_threads();
  const std::vector jobs = {make_job("solve", 6), make_job("matmul", 24), make_job("lu_factor", 40),
                            make_job("inv", 64)};
  on_each_caller([&](std::size_t caller) {
    for (std::size_t turn = caller; turn < caller + 6; ++turn) {
      set_num_threads(1 + static_cast<int>(turn * 5 % 8));
      EXPECT_TRUE(repeats(jobs[turn % jobs.size()]));
    }
  });
  set_num_threads(before);
}

// The calls are short, so that two often take the function's idle tile at the same moment. Each
// caller has its own values, or a shared tile would still give the right result.
TEST(Threads, CallersOfOneFusedFunctionShareNoTile) {
  const Fused twice = fuse({1}, [](const Item& x) { return x + x; });
  on_each_caller([&](std::size_t caller) {
    const std::vector x(256, 1.0F + caller);
    const std::vector expected(x.size(), 2 * x[0]);
    std::vector<float> y(x.size());
    const std::vector<ConstView> arguments = {view(x, {16, 16})};
    const std::vector<View> results = {view(y, {16, 16})};
    for (int turn = 0; turn < 20'000; ++turn) {
      twice.into(arguments, results);
      ASSERT_TRUE(y == expected) << "turn " << turn;
    }
  });
}

TEST(Threads, FarMoreThanTheCoresAreRight) { EXPECT_TRUE(repeats(make_job("inv", 16), 64)); }

// The worker ends at every moment around the one when the caller stops spinning and falls asleep.
TEST(Threads, TheCallerIsWokenWheneverItsWorkerEnds) {
  using namespace std::chrono_literals;
  using std::chrono::steady_clock;
  const std::thread::id caller = std::this_thread::get_id();
  for (std::chrono::nanoseconds lag = 190us; lag < 240us; lag += 25ns) {
    std::atomic<int> begun = 0;
    std::atomic<int> ended = 0;
    parallel_for({2}, 2, [&](Index) {
      for (++begun; begun < 2;) std::this_thread::yield();
      const auto end = steady_clock::now() + (std::this_thread::get_id() == caller ? 0ns : lag);
      while (steady_clock::now() < end) {
      }
      ++ended;
    });
    ASSERT_EQ(ended, 2);
  }
}

TEST(Threads, ShareOneLargeMatrix) {
  Random random;
  for (const char* name : {"matmul", "solve", "inv", "cholesky"}) {
    const Problem problem =
        Problem::sample(operation_named(name), {DType::float32, {}, {300, 300}}, 1, random);
    EXPECT_TRUE(is_accurate(problem, run(default_backend(), problem, {.threads = 4})));
  }
}

TEST(Threads, FailuresOnEveryThreadAreAllReported) {
  const Index count = 50'000;
  std::vector<float> a(count * 16);
  try {
    inv(view(a, {count, 4, 4}), {}, {.threads = 4});
    FAIL() << "no exception";
  } catch (const LinAlgError& error) {
    EXPECT_EQ(error.report().failures, count);
  }
}

TEST(Threads, AnInterruptIsPolledByTheCallerAndLeavesThePoolUsable) {
  const Job job = make_job("solve", 6);
  const std::vector<float> values(1 << 14, 1);
  const ConstView windows = view(values.data(), {4096, 4096, 32, 32}, {1, 1, 32, 1});
  const std::thread::id caller = std::this_thread::get_id();
  for (const int threads : {1, 4}) {
    const Context context = {.threads = threads, .interrupted = [&] {
                               EXPECT_EQ(std::this_thread::get_id(), caller);
                               return true;
                             }};
    EXPECT_THROW(det(windows, {}, context), Interrupted);
    EXPECT_TRUE(repeats(job, threads));
  }
}

TEST(Threads, AnInterruptReachesAWorkerInsideAnItemThatNeverEnds) {
  std::atomic<bool> has_begun = false;
  const std::thread::id caller = std::this_thread::get_id();
  const std::function<bool()> interrupted = [&] { return has_begun.load(); };
  const auto item = [&](Index) {
    while (std::this_thread::get_id() != caller) {
      has_begun = true;
      poll();
    }
    while (!has_begun) std::this_thread::yield();
  };
  EXPECT_THROW(parallel_for({2, &interrupted}, 2, item), Interrupted);
}

/// Rounds upwards, flushes subnormals to zero and, where the hardware and the C library can, traps.
class HostileFloatMode {
 public:
  HostileFloatMode() {
    std::fegetenv(&saved_);
    std::feclearexcept(FE_ALL_EXCEPT);
    std::fesetround(FE_UPWARD);
#ifdef __GLIBC__
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
#endif
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(state() | 0x8040U);
#else
    asm volatile("msr fpcr, %0" : : "r"(state() | 0x100'0000U));
#endif
  }
  HostileFloatMode(const HostileFloatMode&) = delete;
  HostileFloatMode& operator=(const HostileFloatMode&) = delete;
  ~HostileFloatMode() {
    std::fesetenv(&saved_);
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(state_before_);  // which MinGW's fesetenv leaves as it is
#endif
  }

  /// The mode and the exception flags, but for "inexact", which any arithmetic raises.
  static std::uint64_t state() {
#ifdef __x86_64__
    return __builtin_ia32_stmxcsr() & ~0x20U;
#else
    std::uint64_t control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    return control;
#endif
  }

 private:
  std::fenv_t saved_{};
  [[maybe_unused]] std::uint64_t state_before_ = state();
};

TEST(Threads, TheCallersFloatingPointModeNeitherMattersNorChanges) {
  Random random;
  const auto hostile = [](const std::function<void()>& call) {
    const HostileFloatMode mode;
    const std::uint64_t before = HostileFloatMode::state();
    call();
    EXPECT_EQ(HostileFloatMode::state(), before);
  };
  for (const Operation& operation : operations()) {
    for (const Index n : {3, 12, 40}) {
      // Subnormal numbers in one matrix, and zeros in another.
      Problem few = Problem::sample(operation, {DType::float32, {}, {n, 2}}, 3, random);
      Matrices& first = few.inputs[0].matrices;
      first[0] = rounded(DType::float32, 0x1p-130 * first[0]);
      first[1] = 0 * first[1];
      const Outcome expected = run(default_backend(), few, {.silent = true, .threads = 1});
      const Problem many = few.cycled(0, 60'000 / (n * n + 16));
      // Workers that are born during this call inherit the mode.
      const int threads = 1 + static_cast<int>(n / 4);
      const Setting setting{.silent = true, .threads = threads, .around = hostile};
      EXPECT_TRUE(has_bits_of(run(default_backend(), many, setting), expected)) << many;
    }
  }
}

}  // namespace
}  // namespace lanewise::test
