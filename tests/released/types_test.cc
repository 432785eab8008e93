// Views, shapes, element types, contexts and exceptions.
#include <gmock/gmock.h>

#include <vector>

#include "lanewise/lanewise.h"

namespace released {
namespace {

namespace lw = lanewise;
using lw::DType;
using lw::Shape;
using testing::ElementsAre;

static_assert(lw::Element<lw::Float16> && !lw::Element<char>);
static_assert(lw::dtype_of<std::complex<float>> == DType::complex64);
static_assert(lw::is_complex(DType::complex128) && lw::is_half(DType::bfloat16));
static_assert(lw::compute_type(DType::float16) == DType::float32);
static_assert(lw::real_type(DType::complex128) == DType::float64);
static_assert(lw::size_of(DType::complex64) == 8);
static_assert(std::same_as<lw::Index, std::int64_t> && lw::Dims::kCapacity >= 36);
static_assert(std::same_as<lw::View, lw::BasicView<std::byte>>);
static_assert(std::derived_from<lw::ValueError, std::invalid_argument>);
static_assert(std::derived_from<lw::TypeError, std::invalid_argument>);
static_assert(std::derived_from<lw::BackendError, std::runtime_error>);
static_assert(std::derived_from<lw::Interrupted, std::runtime_error>);
static_assert(std::derived_from<lw::LinAlgError, std::runtime_error>);
static_assert(std::derived_from<lw::OutOfMemory, std::bad_alloc>);

TEST(Types, Dims) {
  const std::vector<lw::Index> extents = {2, 3};
  lw::Dims dims{std::span(extents)};
  dims.push_back(5);
  dims.insert(1, 7);
  dims.erase(0);
  dims[-1] = 4;
  EXPECT_THAT(std::vector(dims.begin(), dims.end()), ElementsAre(7, 3, 4));
  EXPECT_EQ(dims.size(), 3);
  EXPECT_TRUE(dims.without_last(3).empty());
  EXPECT_EQ(lw::to_string(dims.without_last(2).followed_by({1})), "(7, 1)");
  EXPECT_EQ(lw::element_count(dims), 84);
  EXPECT_EQ(lw::contiguous_strides(dims), (lw::Strides{12, 4, 1}));
}

TEST(Types, Views) {
  std::vector<float> values = {0, 1, 2, 3, 4, 5};
  const lw::View a = lw::view(values, {1, 2, 3});
  EXPECT_TRUE(a && !lw::View());
  EXPECT_EQ(a.data(), a.data_as<float>());
  EXPECT_EQ(lw::to_string(a.dtype()), "float32");
  EXPECT_EQ(a.device(), (lw::Device{.kind = lw::DeviceKind::cpu, .index = 0}));
  EXPECT_EQ(lw::to_string(lw::Device{lw::DeviceKind::cuda, 1}), "cuda:1");
  EXPECT_THAT((std::vector<lw::Index>{a.rank(), a.size(), a.rows(), a.cols(), a.row_stride(),
                                      a.col_stride()}),
              ElementsAre(3, 6, 2, 3, 3, 1));
  EXPECT_EQ(a.batch_shape(), Shape{1});
  EXPECT_EQ(a.transposed().at<float>({0, 2, 1}), 5);
  EXPECT_EQ(a.sliced(-1, 2, 2, -2).at<float>({0, 1, 1}), 3);
  EXPECT_EQ(a.restrided({2}, {2}, 1).at<float>({1}), 3);
  EXPECT_EQ(a.with_axis(-1).shape(), (Shape{1, 2, 3, 1}));
  EXPECT_EQ(a.broadcast_to({4, 2, 3}).strides(), (lw::Strides{0, 3, 1}));
  EXPECT_EQ(lw::view(values.data(), {2}, {4}).at<float>({1}), 4);
  EXPECT_EQ(lw::ConstView(values.data(), DType::float32, {2}, {5}).at<float>({1}), 5);
  EXPECT_THROW((void)a.data_as<double>(), lw::TypeError);
  EXPECT_THROW(lw::view(values, {7}), lw::ValueError);

  const std::complex<float> z(1, 2);
  const lw::ConstView scalar = lw::view(&z, {1, 1});
  EXPECT_TRUE(scalar.adjoint().is_conjugated());
  const lw::Array conjugate(DType::complex64, {2, 1});
  lw::copy(scalar.conjugated(), conjugate);
  EXPECT_THAT(conjugate.values<std::complex<float>>(), ElementsAre(std::conj(z), std::conj(z)));
}

TEST(Types, Halves) {
  const lw::Float16 half(1.5F);
  const lw::BFloat16 brain(1.5F);
  EXPECT_EQ(half.bits, 0x3E00);
  EXPECT_EQ(brain.bits, 0x3FC0);
  const lw::ConstView a = lw::view(&half, {1, 1});
  const lw::ConstView b = lw::view(&brain, {1, 1});
  EXPECT_EQ(static_cast<float>(lw::matmul(a, a).at<lw::Float16>({0, 0})), 2.25);
  EXPECT_EQ(static_cast<float>(lw::matmul(b, b).at<lw::BFloat16>({0, 0})), 2.25);
}

TEST(Types, Contexts) {
  const std::vector<float> zeros(1 << 14);
  std::vector<float> memory(4);
  const lw::Context named = {
      .backend = &lw::default_backend(),
      .stream = nullptr,
      .threads = 1,
      .silent = true,
      .allocate = [&](std::size_t,
                      lw::Device) { return std::shared_ptr<void>(memory.data(), [](void*) {}); },
      .interrupted = [] { return true; }};
  EXPECT_EQ(lw::Array(DType::float32, {4}, {}, named).data(), memory.data());

  const lw::Context placed = {named.backend, nullptr, 1, true, nullptr, named.interrupted};
  const lw::ConstView windows = lw::view(zeros.data(), {4096, 1024, 32, 32}, {1, 1, 32, 1});
  EXPECT_THROW(lw::det(windows, {}, placed), lw::Interrupted);
  EXPECT_THAT(lw::inv(lw::view(zeros.data(), {1, 1}), {}, {.silent = true}).at<float>({0, 0}),
              testing::IsNan());
  EXPECT_THROW(lw::Array(DType::float64, {1LL << 31, 1LL << 31}), lw::OutOfMemory);

  const int before = lw::get_num_threads();
  lw::set_num_threads(3);
  EXPECT_EQ(lw::get_num_threads(), 3);
  lw::set_num_threads(before);
}

TEST(Types, TheReportOfAFailure) {
  const std::vector<double> a = {1, 0, 0, 1, 1, 0, 0, 0, 1, 0, 0, 1};
  try {
    lw::inv(lw::view(a, {3, 2, 2}));
    FAIL() << "no exception";
  } catch (const lw::LinAlgError& error) {
    const lw::LinAlgError rebuilt("inv", lw::LinAlgError::Report{{3}, {0, 2, 0}, {1}, 2, 1});
    for (const lw::LinAlgError::Report& report : {error.report(), rebuilt.report()}) {
      EXPECT_THAT(report.batch_shape, ElementsAre(3));
      EXPECT_THAT(report.info, ElementsAre(0, 2, 0));
      EXPECT_THAT(report.index, ElementsAre(1));
      EXPECT_EQ(report.position, 2);
      EXPECT_EQ(report.failures, 1);
    }
  }
}

}  // namespace
}  // namespace released
