// A vector that keeps a few elements in place, so that the usual short list costs no allocation.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

namespace lanewise {

template <class T, int kInPlace>
class SmallVector {
 public:
  SmallVector() noexcept {}  // NOLINT(*-equals-default): `= default` would zero large elements
  SmallVector(std::initializer_list<T> elements) {
    for (const T& element : elements) push_back(element);
  }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] T* begin() { return size_ > kInPlace ? heap_.data() : in_place_.data(); }
  [[nodiscard]] const T* begin() const {
    return size_ > kInPlace ? heap_.data() : in_place_.data();
  }
  [[nodiscard]] T* end() { return begin() + size_; }
  [[nodiscard]] const T* end() const { return begin() + size_; }
  T& operator[](int i) { return begin()[i]; }
  const T& operator[](int i) const { return begin()[i]; }

  void push_back(const T& element) {
    if (size_ < kInPlace) {
      in_place_[size_++] = element;
      return;
    }
    if (size_++ == kInPlace) heap_.assign(in_place_.begin(), in_place_.end());
    heap_.push_back(element);
  }

 private:
  std::array<T, kInPlace> in_place_;
  std::vector<T> heap_;
  int size_ = 0;
};

}  // namespace lanewise
