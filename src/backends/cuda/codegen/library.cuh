// The start of each generated kernel's text. A run-time compiler has no standard library, so this
// is what backends/converted.h and backends/entry_functions.h, which follow it, need of one.

#define LANEWISE_DEVICE __device__ inline __attribute__((always_inline))
#define LANEWISE_ON_ANY_DEVICE LANEWISE_DEVICE

namespace lanewise::std {

using int64_t = long long;
using uint64_t = unsigned long long;
using uint8_t = unsigned char;

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class A>
inline constexpr bool is_same_v<A, A> = true;
template <class A, class B>
concept same_as = is_same_v<A, B>;

template <class T>
concept floating_point = same_as<T, float> || same_as<T, double>;
template <class T>
inline constexpr bool is_floating_point_v = floating_point<T>;
template <class T>
inline constexpr bool is_integral_v = same_as<T, int> || same_as<T, int64_t>;

template <class Integer>
struct numeric_limits {
  static constexpr LANEWISE_DEVICE Integer min() {
    return static_cast<Integer>(1ULL << (8 * sizeof(Integer) - 1));
  }
};

// clang-format off
using ::abs, ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cbrt, ::copysign, ::cos,
    ::cosh, ::erf, ::erfc, ::exp, ::expm1, ::floor, ::fmod, ::hypot, ::isinf, ::isnan, ::lgamma,
    ::log, ::log10, ::log1p, ::log2, ::nextafter, ::pow, ::rint, ::sin, ::sinh, ::sqrt, ::tan, ::tanh;
// clang-format on

}  // namespace lanewise::std
