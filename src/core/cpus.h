// The CPUs that the process may really use.
#pragma once

#include <optional>
#include <string>

namespace lanewise {

/// Those that it may run on. An OpenMP runtime may have bound this thread to fewer.
int available_cpus();

/// Undoes such a binding, for a new thread that has inherited it.
void use_every_cpu();

/// The CPUs' worth of time that its control groups allow, rounded up. `root` stands for "/".
std::optional<int> cpu_quota(const std::string& root = "");

/// The lesser of the two.
int usable_cpus();

}  // namespace lanewise
