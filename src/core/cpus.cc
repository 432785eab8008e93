#include "core/cpus.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>

#include "core/openmp.h"

namespace lanewise {
namespace {

#ifdef __linux__
/// This thread's CPUs or, if they are just one of OpenMP's places, those of all its places.
std::optional<cpu_set_t> cpus_of_process() {
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof own, &own) != 0) return {};
  cpu_set_t all = own;
  bool is_bound = false;
  for (const std::vector<int>& cpus : openmp_places()) {
    cpu_set_t place{};
    for (const int cpu : cpus) CPU_SET(cpu, &place);
    CPU_OR(&all, &all, &place);
    is_bound = is_bound || CPU_EQUAL(&place, &own);
  }
  return is_bound ? all : own;
}
#endif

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
#ifdef __linux__
  if (const auto cpus = cpus_of_process()) return CPU_COUNT(&*cpus);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void use_every_cpu() {
#ifdef __linux__
  if (const auto cpus = cpus_of_process()) sched_setaffinity(0, sizeof *cpus, &*cpus);
#endif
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
