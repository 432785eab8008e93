// NVRTC or hipRTC, loaded when it is first needed.
#pragma once

#include <string>
#include <vector>

#include "backends/cuda/codegen/cache.h"
#include "lanewise/view.h"
#include "os/os.h"

namespace lanewise::gpu {

struct Binary {
  std::string code;
  std::string log;  ///< NVRTC's has each kernel's resources
};

/// Of a thread. The two in bytes are of local memory, which holds the spilled registers too.
struct Resources {
  int registers = 0, local_bytes = 0, spilled_bytes = 0;
};
/// Of the kernel for items, from NVRTC's log.
Resources resources_in(const std::string& log);

inline constexpr std::string_view kResidentBlocks = " /* any number of resident blocks */";

class Compiler {
 public:
  /// The one that LANEWISE_RTC names, or that the process has loaded, or that lies beside a GPU
  /// runtime that it has, or else the toolkit's. If there is none, it throws `BackendError`.
  static const Compiler& of(DeviceKind kind);
  /// The first of these libraries that loads, or the same error.
  Compiler(DeviceKind kind, const std::vector<std::string>& paths);

  /// `architecture` is as in sm_90 or gfx90a. For a GPU that is newer than NVRTC, the code is PTX.
  [[nodiscard]] Binary compile(const std::string& source, const std::string& architecture,
                               const DiskCache& cache = DiskCache()) const;
  /// The same for launch bounds that may hold `kResidentBlocks`. Left to itself, NVRTC takes far
  /// fewer registers, but may spill to make room for more blocks. Then this asks for just one.
  [[nodiscard]] Binary compile_unspilled(std::string source, const std::string& architecture,
                                         const DiskCache& cache = DiskCache()) const;

 private:
  /// Calls the function that is nvrtc or hiprtc, and then `name`. Returns whether it succeeded.
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const;
  [[nodiscard]] std::vector<std::string> options_for(const std::string& architecture) const;
  [[nodiscard]] Binary run(const std::string& source,
                           const std::vector<std::string>& options) const;

  bool is_nvidia_;
  std::optional<os::Library> library_;
  std::string identity_;  // its path and version
};

}  // namespace lanewise::gpu
