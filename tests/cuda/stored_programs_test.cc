// The programs that write_programs.py has left in the folder LANEWISE_PROGRAMS, against the CPU.
#include <filesystem>
#include <fstream>

#include "programs.h"

namespace lanewise::test {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> stored() {
  const char* const folder = std::getenv("LANEWISE_PROGRAMS");
  if (folder == nullptr) return {};
  std::vector<fs::path> files(fs::directory_iterator(folder), {});
  std::ranges::sort(files);
  return files;
}

class StoredProgram : public DeviceTest, public testing::WithParamInterface<fs::path> {};

TEST_P(StoredProgram, HasTheResultsAndGradientsOfTheCpu) {
  const Program program =
      Program::parse((std::ostringstream() << std::ifstream(GetParam()).rdbuf()).str());
  const auto& ports = program.function()->ports.arguments;
  std::vector<Given> arguments;
  for (int i = 0; i < program.argument_count(); ++i) {
    const Shape batch = i == 1 ? Shape{} : Shape{35};  // one is shared
    Shape shape = batch;
    for (const Index side : ports[i].shape) shape.push_back(side);
    arguments.emplace_back(random_array(ports[i].dtype, shape, i));
  }
  expect_as_on_cpu(program, arguments, 1000);
  if (GetParam().stem().string().starts_with("expression")) return;  // some have no derivative
  expect_as_on_cpu(program.derivative(Mode::vjp), operands_of_vjp(program, arguments), 1000);
}

INSTANTIATE_TEST_SUITE_P(, StoredProgram, testing::ValuesIn(stored()),
                         [](const auto& file) { return file.param.stem().string(); });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(StoredProgram);

}  // namespace
}  // namespace lanewise::test
