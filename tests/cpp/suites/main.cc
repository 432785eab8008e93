// Runs the suites. With LANEWISE_SAMPLE=k, of the tests that differ only in their element type, one
// in k runs, and never none. So a sample still has each test on each back end and operation.
#include <gmock/gmock.h>

#include <cstdlib>
#include <map>

#include "support/platform.h"

namespace lanewise::test {
namespace {

/// The names of all the tests, under their name without its element type.
std::map<std::string, std::vector<std::string>> groups() {
  std::map<std::string, std::vector<std::string>> found;
  const testing::UnitTest& all = *testing::UnitTest::GetInstance();
  for (int i = 0; i < all.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *all.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      const std::string name = std::string(suite.name()) + "." + suite.GetTestInfo(j)->name();
      std::string key = name;
      for (const DType dtype : platform().dtypes) {
        const std::string word = "_" + std::string(to_string(dtype));
        if (const std::size_t at = key.find(word); at != key.npos) key.erase(at, word.size());
      }
      found[key].push_back(name);
    }
  }
  return found;
}

/// The hash gives an operation other types in other tests, and the same ones in every run.
void narrow_the_filter(std::size_t one_in) {
  std::string& filter = testing::GTEST_FLAG(filter);
  if (filter.find('-') == filter.npos) filter += '-';
  for (const auto& [key, names] : groups()) {
    const std::size_t step = std::clamp<std::size_t>(one_in, 1, names.size());
    const std::size_t kept = std::hash<std::string>{}(key) % step;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (i % step != kept) filter += ":" + names[i];
    }
  }
}

}  // namespace
}  // namespace lanewise::test

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  if (const char* one_in = std::getenv("LANEWISE_SAMPLE")) {
    lanewise::test::narrow_the_filter(std::strtoul(one_in, nullptr, 10));
  }
  return RUN_ALL_TESTS();
}
