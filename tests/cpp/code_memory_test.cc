// The memory that holds machine code: its protections and its life, across threads and forks.
#if defined(__linux__) && defined(__LP64__)
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <cmath>
#include <fstream>
#include <sstream>
#include <thread>

#include "core/function_ref.h"
#include "support/emitters.h"

namespace lanewise::test {
namespace {

using CodeMemory = TargetTest;

/// A new fused function, and what it gives on the test's back end.
class Example {
 public:
  explicit Example(const Target& target) : target_(target) {}

  [[nodiscard]] std::vector<double> run() const {
    return target_.dtype == DType::float64 ? run<double>() : run<float>();
  }

 private:
  template <class R>
  [[nodiscard]] std::vector<double> run() const {
    constexpr Index kItems = 37;
    std::vector<R> entries(9 * kItems);
    for (int k = 0; k < std::ssize(entries); ++k) entries[k] = std::sin(R(k * k));
    const Array found =
        fused_({view(entries, {kItems, 3, 3})}, {}, {.backend = target_.backend})[0];
    return {found.values<R>().begin(), found.values<R>().end()};
  }

  Target target_;
  Fused fused_ = fuse({2}, [](const Item& a) { return solve(a, eigvalsh(matmul(a, a))); });
};

TEST_P(CodeMemory, ThreadsCompileAtOnce) {
  const std::vector<double> wanted = Example(GetParam()).run();
  const Example common(GetParam());
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      EXPECT_EQ(common.run(), wanted);
      for (int k = 0; k < 5; ++k) EXPECT_EQ(Example(GetParam()).run(), wanted);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

#if defined(__linux__) && defined(__LP64__)

/// The bytes of this process that have these permissions, and no file.
std::size_t anonymous_bytes(std::string_view wanted) {
  std::size_t total = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::size_t first = 0, end = 0;
    char dash = 0;
    std::string permissions, ignored, path;
    std::istringstream(line) >> std::hex >> first >> dash >> end >> permissions >> ignored >>
        ignored >> ignored >> path;
    if (permissions == wanted && path.empty()) total += end - first;
  }
  return total;
}

TEST_P(CodeMemory, CodeIsReadOnlyAndGoesWithItsFunction) {
  const std::size_t before = anonymous_bytes("r-xp");
  const std::size_t writable = anonymous_bytes("rwxp");
  {
    const Example example(GetParam());
    std::ignore = example.run();
    EXPECT_GT(anonymous_bytes("r-xp"), before);
    EXPECT_EQ(anonymous_bytes("rwxp"), writable);
  }
  EXPECT_EQ(anonymous_bytes("r-xp"), before);
}

enum Verdict : int { kPassed, kFailed, kNoFilters };

/// The status of a forked child that runs `body`, or minus the signal that ends it.
int in_child(FunctionRef<Verdict()> body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(body());
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return kFailed;
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

TEST_P(CodeMemory, AForkedChildRunsAndCompiles) {
  const Example inherited(GetParam());
  const std::vector<double> wanted = inherited.run();
  const auto child = [&] {
    if (inherited.run() != wanted) return kFailed;
    const std::size_t before = anonymous_bytes("r-xp");
    const Example own(GetParam());
    return own.run() == wanted && anonymous_bytes("r-xp") > before ? kPassed : kFailed;
  };
  EXPECT_EQ(in_child(child), kPassed);
}

/// From now on, this process gets `action` if it asks for all of these protections at once.
bool forbid(std::uint32_t protections, std::uint32_t action) {
  auto filter = std::to_array<sock_filter>({
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mmap, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mprotect, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_STMT(BPF_ALU | BPF_AND, protections),
      BPF_JUMP(BPF_JMP | BPF_JEQ, protections, 0, 1),
      BPF_STMT(BPF_RET, action),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  });
  const sock_fprog program{filter.size(), filter.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

void expect_same_bits_without(std::uint32_t protections, std::uint32_t action, const Target& target,
                              bool compiles) {
  const std::vector<double> wanted = Example(target).run();
  const int verdict = in_child([&] {
    if (!forbid(protections, action)) return kNoFilters;
    const std::size_t before = anonymous_bytes("r-xp");
    const Example example(target);
    return example.run() == wanted && (anonymous_bytes("r-xp") > before) == compiles ? kPassed
                                                                                     : kFailed;
  });
  if (verdict == kNoFilters) GTEST_SKIP() << "there is no seccomp here, as under QEMU";
  EXPECT_EQ(verdict, kPassed);
}

TEST_P(CodeMemory, NeverAsksForWritableCode) {
  expect_same_bits_without(PROT_WRITE | PROT_EXEC, SECCOMP_RET_TRAP, GetParam(), true);
}

TEST_P(CodeMemory, InterpretsWhereExecutableMemoryIsDenied) {
  expect_same_bits_without(PROT_EXEC, SECCOMP_RET_ERRNO | EACCES, GetParam(), false);
}

#endif

INSTANTIATE_TEST_SUITE_P(, CodeMemory, testing::ValuesIn(targets_with_emitters()),
                         testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(CodeMemory);

}  // namespace
}  // namespace lanewise::test
