// The table must keep up with the library.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "ir/operation.h"
#include "support/operations.h"

namespace lanewise::test {
namespace {

std::string public_headers() {
  std::ostringstream text;
  for (const auto& file : std::filesystem::directory_iterator(LANEWISE_PUBLIC_HEADERS)) {
    text << std::ifstream(file.path()).rdbuf();
  }
  return text.str();
}

TEST(Table, HasARowForEveryPublicOperation) {
  const std::string headers = public_headers();
  std::vector<std::string> wanted;
  for (const lanewise::Operation* declared : lanewise::operations()) {
    const std::string name = declared->name;
    const auto holds = [&](const std::string& text) {
      return headers.find(text) != std::string::npos;
    };
    if (holds("\nvoid " + name + "(") || holds("EQUATION(" + name + ")")) wanted.push_back(name);
  }
  std::vector<std::string> rows;
  for (const Operation& row : operations()) rows.push_back(row.name);
  EXPECT_THAT(rows, testing::UnorderedElementsAreArray(wanted));
}

/// These choose the suites that a row gets, so a wrong answer would only make tests vanish.
TEST(Table, ReadsEachTraitFromTheDeclaration) {
  const auto traits = [](std::string_view name) {
    const Operation& row = operation_named(name);
    return std::array{row.has_info(), row.has_width(), row.has_pivots(), row.is_rectangular(),
                      has_derivative(row)};
  };
  EXPECT_THAT(traits("lu_solve"), testing::ElementsAre(true, true, true, false, true));
  EXPECT_THAT(traits("lu_factor"), testing::ElementsAre(true, false, false, true, true));
  EXPECT_THAT(traits("matmul"), testing::ElementsAre(false, true, false, true, true));
  EXPECT_THAT(traits("rcond"), testing::Each(false));
}

}  // namespace
}  // namespace lanewise::test
