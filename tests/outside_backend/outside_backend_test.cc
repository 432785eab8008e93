// A back end for a new kind of device, written and registered through the public headers alone.
#include <gmock/gmock.h>

#include <vector>

#include "lanewise/lanewise.h"

namespace {

using lanewise::Context;
using lanewise::Device;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Device kDevice{static_cast<lanewise::DeviceKind>(12), 3};  // DLPack's kDLExtDev

/// Its memory is the host's, so it can borrow the reference kernels.
class Accelerator final : public lanewise::Backend {
 public:
  [[nodiscard]] std::string_view name() const override { return "accelerator"; }
  [[nodiscard]] lanewise::DeviceKind device_kind() const override { return kDevice.kind; }

  /// A stream here is a count of the tasks that were queued on it.
  [[nodiscard]] bool run_any(const lanewise::AnyTask& task, const Context& context) const override {
    if (task.as<lanewise::CopyTask>() == nullptr && task.as<lanewise::SolveTask>() == nullptr) {
      return false;
    }
    if (context.stream != nullptr) ++*static_cast<int*>(context.stream);
    return lanewise::find_backend("reference").run_any(task, {});
  }
};

class OutsideBackend : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    [[maybe_unused]] static const auto& once =
        lanewise::register_backend(std::make_unique<Accelerator>());
  }

  static lanewise::View matrices(std::vector<double>& values) {
    return lanewise::view(values.data(), {std::ssize(values) / 4, 2, 2}, {4, 2, 1}, kDevice);
  }
};

TEST_F(OutsideBackend, GetsTheCallsOnItsDeviceAndTheirStream) {
  std::vector<double> a = {2, 0, 0, 4};
  int queued = 0;
  const lanewise::Array inverse =
      lanewise::inv(matrices(a), {}, {.stream = &queued, .silent = true});
  EXPECT_EQ(inverse.device(), kDevice);
  EXPECT_THAT(std::vector(inverse.values<double>().begin(), inverse.values<double>().end()),
              ElementsAre(0.5, 0, 0, 0.25));
  EXPECT_EQ(queued, 1);
}

TEST_F(OutsideBackend, ReportsFailuresWithNoCodeOfItsOwn) {
  std::vector<double> a = {2, 0, 0, 4, 3, 6, 1.5, 3};
  EXPECT_THAT([&] { lanewise::inv(matrices(a)); },
              ThrowsMessage<lanewise::LinAlgError>(HasSubstr("batch index (1,)")));
}

TEST_F(OutsideBackend, IsNeverStoodInForByTheCpu) {
  std::vector<double> a = {2, 0, 0, 4};
  EXPECT_THAT([&] { lanewise::det(matrices(a)); },
              ThrowsMessage<lanewise::BackendError>(
                  HasSubstr("det: back end \"accelerator\" has no determinant kernel")));
}

TEST_F(OutsideBackend, KeepsItsName) {
  EXPECT_EQ(&lanewise::find_backend("accelerator"), &lanewise::default_backend(kDevice.kind));
  EXPECT_THROW(lanewise::register_backend(std::make_unique<Accelerator>()), lanewise::ValueError);
}

}  // namespace
