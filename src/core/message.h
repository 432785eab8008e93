// Builds error messages.
#pragma once

#include <sstream>
#include <string>

#include "lanewise/view.h"

namespace lanewise {

// Out of line and cold, so that a message costs its caller little code and little time to compile.
[[gnu::noinline]] inline void append_part(std::string& text, std::string_view part) {
  text += part;
}

template <class Part>
  requires(!std::is_convertible_v<const Part&, std::string_view>)
[[gnu::noinline]] void append_part(std::string& text, const Part& part) {
  if constexpr (requires { to_string(part); }) {
    text += to_string(part);
  } else if constexpr (std::is_integral_v<Part> && sizeof(Part) > 1) {
    text += std::to_string(part);  // on a small call, making a stream would show
  } else {
    text += (std::ostringstream() << part).str();
  }
}

/// The parts in a row, with shapes, types and devices spelled out.
template <class... Parts>
[[gnu::cold]] std::string message(const Parts&... parts) {
  std::string text;
  (append_part(text, parts), ...);
  return text;
}

}  // namespace lanewise
