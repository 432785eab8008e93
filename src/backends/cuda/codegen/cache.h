// Compiled kernels, in the user's cache folder. A fault of any kind there only makes a miss.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace lanewise::gpu {

class DiskCache {
 public:
  /// An empty folder stands for no cache.
  explicit DiskCache(std::filesystem::path folder = default_folder(),
                     std::uintmax_t most_bytes = 256 << 20)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  /// LANEWISE_CACHE_DIR, or else lanewise in XDG_CACHE_HOME or in ~/.cache.
  static std::filesystem::path default_folder();

  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  /// Other processes see all of an entry or none. Those that have gone longest unused make room.
  void store(std::string_view key, std::string_view value) const;

 private:
  [[nodiscard]] std::filesystem::path file_of(std::string_view key) const;
  void prune() const;

  std::filesystem::path folder_;
  std::uintmax_t most_bytes_;
};

}  // namespace lanewise::gpu
