// The cache of compiled GPU kernels on disk.
#include <gtest/gtest.h>

#include <fstream>
#include <thread>

#include "backends/cuda/codegen/cache.h"

namespace lanewise::gpu {
namespace {

namespace fs = std::filesystem;

class KernelCache : public testing::Test {
 public:
  KernelCache() { fs::remove_all(folder); }
  ~KernelCache() override { fs::remove_all(folder); }

  [[nodiscard]] std::vector<fs::path> files() const { return {fs::directory_iterator(folder), {}}; }

  const fs::path folder =
      fs::path(testing::TempDir()) / testing::UnitTest::GetInstance()->current_test_info()->name();
};

TEST_F(KernelCache, AnyDamageMakesAMiss) {
  const DiskCache cache(folder);
  const std::string value("code\0more", 9);
  EXPECT_FALSE(cache.find("key"));
  cache.store("key", value);
  EXPECT_EQ(cache.find("key"), value);
  EXPECT_FALSE(cache.find("other"));
  const fs::path file = files().at(0);
  for (std::uintmax_t at = 0, size = fs::file_size(file); at < size; ++at) {
    cache.store("key", value);
    std::fstream(file, std::ios::in | std::ios::out | std::ios::binary)
            .seekp(static_cast<std::streamoff>(at))
        << '#';
    EXPECT_FALSE(cache.find("key")) << at;
    cache.store("key", value);
    fs::resize_file(file, at);
    EXPECT_FALSE(cache.find("key")) << at;
  }
}

TEST_F(KernelCache, TheLongestUnusedMakeRoomAndOtherFilesStay) {
  const DiskCache cache(folder, 2500);
  const std::string value(1000, 'x');
  cache.store("used", value);
  cache.store("idle", value);
  std::ofstream(folder / "notes.txt") << value << value << value;
  for (const fs::path& file : files())
    fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
  EXPECT_TRUE(cache.find("used"));
  cache.store("new", value);
  EXPECT_TRUE(cache.find("used") && cache.find("new") && fs::exists(folder / "notes.txt"));
  EXPECT_FALSE(cache.find("idle"));
}

TEST_F(KernelCache, AFolderThatCannotBeWrittenIsNoError) {
  std::ofstream(folder) << "a file is in the way";
  for (const fs::path& path : {folder, folder / "below", fs::path()}) {
    DiskCache(path).store("key", "value");
    EXPECT_FALSE(DiskCache(path).find("key"));
  }
}

TEST_F(KernelCache, AReaderSeesAWholeEntryWhileAnotherWrites) {
  const DiskCache cache(folder);
  const std::string value(100'000, 'x');
  cache.store("key", value);
  std::thread writer([&] {
    for (int k = 0; k < 100; ++k) cache.store("key", value);
  });
  int whole = 0;
  for (int k = 0; k < 100; ++k) whole += cache.find("key") == value ? 1 : 0;
  writer.join();
  EXPECT_EQ(whole, 100);
  EXPECT_EQ(files().size(), 1);
}

}  // namespace
}  // namespace lanewise::gpu
