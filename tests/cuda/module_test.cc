// The loadable module, as nvcc or hipcc built it, joins this program's registry and throws into it.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <cstdlib>

#include "lanewise/lanewise.h"

namespace lanewise {
namespace {

TEST(Module, RegistersHereAndItsExceptionsAreOurs) {
  void* const library = dlopen(std::getenv("LANEWISE_MODULE"), RTLD_NOW | RTLD_LOCAL);
  ASSERT_NE(library, nullptr) << dlerror();
  auto* const make = reinterpret_cast<Backend* (*)()>(dlsym(library, "lanewise_make_backend"));
  ASSERT_NE(make, nullptr) << dlerror();
  register_backend(std::unique_ptr<Backend>(make()));
  const std::string_view name = std::getenv("LANEWISE_MODULE_NAME");
  const DeviceKind kind = name == "hip" ? DeviceKind::rocm : DeviceKind::cuda;
  EXPECT_EQ(default_backend(kind).name(), name);

  // With a GPU or without one, there is no such device.
  EXPECT_THAT([kind] { Array(DType::float32, {1}, {kind, 999}); },
              testing::ThrowsMessage<BackendError>(testing::HasSubstr("Device failed")));
}

}  // namespace
}  // namespace lanewise
