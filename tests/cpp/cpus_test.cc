// The quotas of control groups, read from a tree of files that stands for the system's.
#include "core/cpus.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "os/os.h"

namespace lanewise::test {
namespace {

std::optional<int> quota_with(const std::map<std::string, std::string>& files) {
  const std::string root = testing::TempDir() + "lanewise_" + std::to_string(os::process_id());
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text;
  }
  const std::optional<int> quota = cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

constexpr const char* kGroups = "/proc/self/cgroup";

TEST(CpuQuota, IsAbsentWithoutALimit) {
  EXPECT_EQ(quota_with({}), std::nullopt);
  EXPECT_EQ(quota_with({{kGroups, "0::/\n"}, {"/sys/fs/cgroup/cpu.max", "max 100000\n"}}),
            std::nullopt);
  EXPECT_EQ(quota_with({{kGroups, "3:cpu,cpuacct:/\n"},
                        {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

TEST(CpuQuota, IsTheLeastAmongTheAncestorsRoundedUp) {
  EXPECT_EQ(quota_with({{kGroups, "0::/pod/job\n"},
                        {"/sys/fs/cgroup/cpu.max", "800000 100000\n"},
                        {"/sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                        {"/sys/fs/cgroup/pod/job/cpu.max", "max 100000\n"}}),
            3);
}

TEST(CpuQuota, IsFoundInAContainerThatSeesItsOwnGroupAsTheTopmost) {
  EXPECT_EQ(quota_with({{kGroups, "4:cpuset:/docker/1\n3:cpu,cpuacct:/docker/1\n"},
                        {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"},
                        {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            1);
}

}  // namespace
}  // namespace lanewise::test
