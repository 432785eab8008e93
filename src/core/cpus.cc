#include "core/cpus.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <set>
#include <thread>

#include "core/openmp.h"
#include "os/os.h"

namespace lanewise {
namespace {

/// This thread's CPUs or, if they are just one of OpenMP's places, those of all its places.
std::vector<int> cpus_of_process() {
  std::vector<int> own = os::cpus_of_thread();
  std::set<int> all;
  bool is_bound = false;
  for (const std::vector<int>& place : openmp_places()) {
    all.insert(place.begin(), place.end());
    is_bound = is_bound || std::ranges::is_permutation(place, own);
  }
  if (is_bound) own.assign(all.begin(), all.end());
  return own;
}

/// In either version's files. Without a limit, the quota reads "max" or -1.
std::optional<int> quota_of(const std::string& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return {};
  return static_cast<int>(std::ceil(std::min(quota / period, 1e6)));
}

}  // namespace

int available_cpus() {
  const std::size_t count = cpus_of_process().size();
  return static_cast<int>(count > 0 ? count : std::max(1U, std::thread::hardware_concurrency()));
}

void use_every_cpu() {
  if (const std::vector<int> cpus = cpus_of_process(); !cpus.empty()) os::bind_thread(cpus);
}

std::optional<int> cpu_quota(const std::string& root) {
  std::optional<int> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    const std::string mount =
        root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Every ancestor limits it too, and a container may see its own group as the topmost.
    for (std::size_t end = path.size(); end != std::string::npos;
         end = end == 0 ? std::string::npos : path.rfind('/', end - 1)) {
      const auto quota = quota_of(mount + path.substr(0, end));
      if (quota && (!least || *quota < *least)) least = quota;
    }
  }
  return least;
}

int usable_cpus() {
  const int cpus = available_cpus();
  return std::min(cpus, cpu_quota().value_or(cpus));
}

}  // namespace lanewise
