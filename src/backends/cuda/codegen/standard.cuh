// The start of every text that is compiled at run time. Those compilers have no standard library,
// so this is what the headers that follow it need of one.

#define LANEWISE_DEVICE __device__ inline __attribute__((always_inline))

namespace lanewise::std {

using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;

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

template <bool kIsFirst, class First, class Second>
struct conditional {
  using type = First;
};
template <class First, class Second>
struct conditional<false, First, Second> {
  using type = Second;
};
template <bool kIsFirst, class First, class Second>
using conditional_t = typename conditional<kIsFirst, First, Second>::type;

template <class Integer>
struct numeric_limits {
  static constexpr Integer min() { return static_cast<Integer>(1ULL << (8 * sizeof(Integer) - 1)); }
  static constexpr Integer max() { return ~min(); }
};
template <floating_point R>
struct numeric_limits<R> {
  static constexpr bool kIsSingle = sizeof(R) == 4;
  static constexpr int digits = kIsSingle ? 24 : 53, max_exponent = kIsSingle ? 128 : 1024;

  static constexpr R epsilon() { return kIsSingle ? 0x1p-23 : 0x1p-52; }
  static constexpr R min() { return kIsSingle ? 0x1p-126 : 0x1p-1022; }
  static constexpr R max() { return kIsSingle ? 0x1.fffffep127 : 0x1.fffffffffffffp1023; }
  static LANEWISE_DEVICE R infinity() { return of_bits(0x7FF0ULL << 48U); }
  static LANEWISE_DEVICE R quiet_NaN() { return of_bits(0x7FF8ULL << 48U); }

  static LANEWISE_DEVICE R of_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return static_cast<R>(x);
  }
};

template <class T, int kSize>
struct array {
  constexpr T& operator[](int i) { return values[i]; }
  constexpr const T& operator[](int i) const { return values[i]; }
  constexpr T* begin() { return values; }
  constexpr T* end() { return values + kSize; }

  T values[kSize];
};

template <class T>
constexpr T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}
template <class T>
constexpr T clamp(T x, T least, T most) {
  return min(max(x, least), most);
}

template <class T>
constexpr void swap(T& a, T& b) {
  const T first = a;
  a = b;
  b = first;
}

namespace numbers {
inline constexpr double ln2 = 0.693147180559945309417, log2e = 1.442695040888963407360;
}

// clang-format off
using ::abs, ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cbrt, ::copysign, ::cos,
    ::cosh, ::erf, ::erfc, ::exp, ::exp2, ::expm1, ::floor, ::fma, ::fmax, ::fmin, ::fmod, ::frexp,
    ::hypot, ::ilogb, ::isfinite, ::isinf, ::isnan, ::ldexp, ::lgamma, ::log, ::log10, ::log1p,
    ::log2, ::nextafter, ::pow, ::rint, ::scalbn, ::sin, ::sinh, ::sqrt, ::tan, ::tanh, ::trunc;
// clang-format on

}  // namespace lanewise::std
