#include "ir/flag_names.h"

#include <span>

#include "core/message.h"
#include "lanewise/error.h"

namespace lanewise {
namespace {

struct Reader {
  std::string_view function, name;
  const FlagValue& value;

  void read(bool& flag) const { flag = value.truth(); }
  void read(Triangle& flag) const { flag = value.truth() ? Triangle::upper : Triangle::lower; }
  void read(std::complex<double>& flag) const { flag = value.number(); }
  template <Worded Flag>
  void read(Flag& flag) const {
    flag = static_cast<Flag>(choice(words_of(flag)));
  }
  void read(std::optional<double>& flag) const {
    if (!value.is_none()) read(flag.emplace());
  }
  void read(double& flag) const {
    if (value.number().imag() != 0) throw TypeError(message(function, ": ", name, " must be real"));
    flag = value.number().real();
  }

  [[nodiscard]] std::ptrdiff_t choice(std::span<const std::string_view> words) const {
    const auto choices = [words] {
      std::string all;
      for (const std::string_view word : words) {
        all += message(all.empty() ? "'" : word == words.back() ? " or '" : ", '", word, "'");
      }
      return all;
    };
    const std::string_view given = value.text(choices);
    const auto found = std::ranges::find(words, given);
    if (found != words.end()) return found - words.begin();
    throw ValueError(message(function, ": ", name, " must be ", choices(), ", got '", given, "'"));
  }
};

}  // namespace

bool declares_flag(const Operation& operation, std::string_view name) {
  return message(" ", operation.flags, " ").find(message(" ", name, " ")) != std::string::npos;
}

void set_flag(Flags& flags, const Operation& operation, std::string_view function,
              std::string_view name, const FlagValue& value) {
  bool found = false;
  for_each_flag(operation, flags, [&](std::string_view each, auto& flag) {
    if (found || each != name) return;
    Reader{function, name, value}.read(flag);
    found = true;
  });
  if (!found) throw ValueError(message(function, ": there is no flag ", name));
}

}  // namespace lanewise
