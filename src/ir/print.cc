#include <cmath>
#include <iomanip>
#include <locale>

#include "core/digest.h"
#include "core/message.h"
#include "ir/entries.h"
#include "ir/flag_names.h"
#include "ir/text.h"

namespace lanewise {
namespace {

/// With digits enough to be read back exactly, and no more than 15 if those are enough.
std::string spelled(double x) {
  if (std::isnan(x)) return std::signbit(x) ? "-nan" : "nan";
  thread_local std::stringstream stream;
  for (const int digits : {15, 17}) {
    stream.clear();
    stream.str({});
    stream.imbue(std::locale::classic());
    stream << std::setprecision(digits) << x;
    // libc++ reads a subnormal number rightly, but reports a failure.
    if (double read = 0; (stream >> read || std::fpclassify(x) == FP_SUBNORMAL) && read == x) break;
  }
  return stream.str();
}

std::string spelled(Index x) { return std::to_string(x); }
std::string spelled(bool x) { return x ? "1" : "0"; }
std::string spelled(Triangle x) { return spelled(x == Triangle::upper); }
std::string spelled(Worded auto x) { return std::string(words_of(x).at(static_cast<int>(x))); }
std::string spelled(std::optional<double> x) { return spelled(x.value_or(0)); }

template <class Range>
std::string listed(const Range& numbers, Index most = kMaxItemSize) {
  std::string text;
  for (const auto number : numbers) {
    text.append(text.empty() ? "" : ",").append(most-- > 0 ? spelled(number) : "...");
    if (most < 0) break;
  }
  return message("[", text, "]");
}

std::string spelled(Alpha x) {
  return x.imag() == 0 ? spelled(x.real()) : listed(std::array{x.real(), x.imag()});
}

std::string spelled(const Port& port) { return message(port.dtype, listed(port.shape)); }

/// Without its leading axes of length 1.
Port port_of(const Value& x) {
  const std::array lengths = x.shape().lengths;
  const auto* first = std::ranges::find_if(lengths, [](Index length) { return length != 1; });
  return {x.dtype(), Shape(std::span(first, lengths.data() + kMaxItemRank))};
}

class Printer {
 public:
  Printer(const Graph& graph, Index most_entries, std::string indent)
      : graph_(graph),
        most_entries_(most_entries),
        indent_(std::move(indent)),
        numbers_(graph.nodes.size()) {}

  std::string print(const Ports* ports) {
    std::string text = message("graph ", graph_.real, "(");
    for (int i = 0; i < graph_.arguments.size(); ++i) {
      const Value x = graph_.arguments[i];
      text += message(i > 0 ? ", " : "",
                      define(x, ports != nullptr ? ports->arguments[i] : port_of(x)));
    }
    text += ") {\n";
    for (const Step& step : graph_.steps) text += print(step);
    text += indent_ + "  return ";
    for (int i = 0; i < graph_.outputs.size(); ++i) {
      const Value x = graph_.outputs[i];
      text += message(i > 0 ? ", " : "", name(x), ": ",
                      spelled(ports != nullptr ? ports->results[i] : port_of(x)));
    }
    if (graph_.info) text += message(" info ", name(graph_.info));
    return text + "\n" + indent_ + "}";
  }

 private:
  std::string define(const Value& x, const Port& port) {
    numbers_[x.id] = count_++;
    return name(x) + ": " + spelled(port);
  }

  [[nodiscard]] std::string name(const Value& x) const {
    constexpr std::array kViews{"", ".T", ".conj", ".H"};
    if (!x) return "_";
    return message("%", std::to_string(numbers_[x.id]),
                   kViews.at(int{x.is_transposed} + 2 * int{x.is_conjugated}));
  }

  std::string print(const Step& step) {
    std::string text = indent_ + "  ";
    for (int i = 0; i < step.results.size(); ++i) {
      text += message(i > 0 ? ", " : "", define(step.results[i], port_of(step.results[i])));
    }
    const auto* function = std::get_if<EntryFunction>(&step.attributes);
    text += message(" = ", step.operation->name, function != nullptr ? "." : "",
                    function != nullptr ? to_string(*function) : "", "(");
    int count = step.inputs.size();
    while (count > 0 && !step.inputs[count - 1]) --count;
    for (int i = 0; i < count; ++i) text += message(i > 0 ? ", " : "", name(step.inputs[i]));
    text += message(")", attributes_of(step));
    for (const Region& region : step.regions) {
      text += message(" ", Printer(*region, most_entries_, indent_ + "  ").print(nullptr));
    }
    return text + "\n";
  }

  [[nodiscard]] std::string attributes_of(const Step& step) const {
    const Attributes& all = step.attributes;
    if (const auto* x = std::get_if<Flags>(&all)) return print_flags(*step.operation, *x);
    if (const auto* x = std::get_if<Literal>(&all))
      return message(" ", listed(*x->values, most_entries_));
    if (const auto* x = std::get_if<Alpha>(&all))
      return *x == 1.0 ? "" : message(" alpha=", spelled(*x));
    if (const auto* x = std::get_if<JoinedAxis>(&all))
      return message(" axis=", spelled(Index{x->axis - kMaxItemRank}));
    if (const auto* x = std::get_if<InfoOffset>(&all))
      return message(" offset=", spelled(Index{x->offset}));
    if (const auto* x = std::get_if<Moving>(&all))
      return message(" moving=", spelled(Index{x->count}));
    if (const auto* x = std::get_if<Loop>(&all)) {
      return message(" length=", spelled(x->length), " carries=", spelled(Index{x->carries}),
                     " sequences=", spelled(Index{x->sequences}), x->reverse ? " reverse" : "",
                     x->stops ? " stops" : "");
    }
    if (const auto* x = std::get_if<Window>(&all)) {
      int first = 0;
      while (first < kMaxItemRank && x->shape[first] == 1) ++first;
      return message(" start=", spelled(x->start),
                     " shape=", listed(std::span(x->shape.lengths).subspan(first)),
                     " strides=", listed(std::span(x->strides).subspan(first)));
    }
    std::string text;
    if (const auto* x = std::get_if<TermWeights>(&all)) {
      for (int i = 0; i < (step.inputs[1] ? 2 : 1); ++i) {
        const auto [below, diagonal, above] = (*x)[i];
        text += i == 0 ? " weights=" : ",";
        text += below == diagonal && diagonal == above
                    ? spelled(double{below})
                    : listed(std::array<double, 3>{below, diagonal, above});
      }
    }
    return text;
  }

  const Graph& graph_;
  Index most_entries_;
  std::string indent_;
  std::vector<int> numbers_;  // by node
  int count_ = 0;
};

}  // namespace

std::string print_graph(const Graph& graph, const Ports& ports, Index most_entries_shown) {
  return Printer(graph, most_entries_shown, "").print(&ports) + "\n";
}

std::string print_flags(const Operation& operation, const Flags& flags) {
  static constexpr Flags kDefaults;
  std::string text;
  for_each_flag(operation, flags, [&]<class Flag>(std::string_view name, const Flag& flag) {
    bool is_default = false;
    for_each_flag(operation, kDefaults, [&](std::string_view other, const auto& usual) {
      if constexpr (std::is_same_v<decltype(usual), const Flag&>) {
        is_default = is_default || (other == name && usual == flag);
      }
    });
    if (is_default || (name != "save" && !declares_flag(operation, name))) return;
    text += message(" ", name, "=", spelled(flag));
  });
  return flags.precision ? message(text, " precision=", *flags.precision) : text;
}

std::string with_header(std::string_view body) {
  return message("lanewise 2 ", digest_of(body), "\n", body);
}

std::string_view hash_in(std::string_view text) {
  const std::string_view header = text.substr(0, text.substr(0, 64).find('\n')).substr(0, 64);
  return header.substr(header.rfind(' ') + 1);
}

}  // namespace lanewise
