// A file holds the digest of its value, its whole key, and the value. So neither damage nor two
// keys with one digest can give a wrong kernel.
#include "backends/cuda/codegen/cache.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>
#include <vector>

#include "core/digest.h"
#include "core/message.h"

namespace lanewise::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".lanewise-kernel";

std::string header_of(std::string_view key) { return message(key.size(), "\n", key); }

}  // namespace

fs::path DiskCache::default_folder() {
  if (const char* const own = std::getenv("LANEWISE_CACHE_DIR")) return own;
  const char* const caches = std::getenv("XDG_CACHE_HOME");
  if (caches != nullptr && *caches != '\0') return fs::path(caches) / "lanewise";
  const char* const home = std::getenv("HOME");
  return home != nullptr && *home != '\0' ? fs::path(home) / ".cache" / "lanewise" : fs::path();
}

fs::path DiskCache::file_of(std::string_view key) const {
  return folder_ / message(digest_of(key), kExtension);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  std::error_code error;
  const fs::path file = file_of(key);
  const std::uintmax_t size = fs::file_size(file, error);
  if (folder_.empty() || error || size > most_bytes_) return {};
  std::string whole(size, '\0');
  std::ifstream(file, std::ios::binary).read(whole.data(), std::ssize(whole));

  const std::string header = header_of(key);
  const std::size_t start = digest_of("").size() + header.size();
  std::string value = whole.substr(std::min(start, whole.size()));
  if (!whole.starts_with(digest_of(value) + header)) return {};
  fs::last_write_time(file, fs::file_time_type::clock::now(), error);
  return value;
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return;
  std::error_code error;
  if (fs::create_directories(folder_, error)) fs::permissions(folder_, fs::perms::owner_all, error);
  std::random_device random;
  const fs::path draft = folder_ / message("draft-", random(), "-", random(), kExtension);
  std::ofstream out(draft, std::ios::binary);
  out << digest_of(value) << header_of(key) << value;
  out.close();
  if (out) fs::rename(draft, file_of(key), error);
  fs::remove(draft, error);
  prune();
}

void DiskCache::prune() const {
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code gone;  // another process may be pruning too
    const std::uintmax_t size = entry->file_size(gone);
    if (!gone && entry->path().extension() == kExtension)
      files.emplace_back(entry->last_write_time(gone), size, entry->path());
  }
  std::ranges::sort(files, std::greater());
  std::uintmax_t total = 0;
  for (const auto& [time, size, file] : files) {
    total += size;
    if (total > most_bytes_) fs::remove(file, error);
  }
}

}  // namespace lanewise::gpu
