// The text form of a program: a call or a graph, then a line for each derivative.
#include "core/message.h"
#include "lanewise/error.h"
#include "program/program.h"

namespace lanewise {

std::string Program::text(Index most_entries_shown) const {
  std::string body =
      function_ ? print_graph(function_->executable.graph(), function_->ports, most_entries_shown)
                : message("call ", operation_->name, print_flags(*operation_, flags_), "\n");
  for (const Level& level : levels_) {
    body += level.mode == Mode::jvp ? "jvp" : "vjp";
    body += level.blanks != 0 ? message(" blanks=", std::to_string(level.blanks), "\n") : "\n";
  }
  return with_header(body);
}

Program Program::parse(std::string_view text) try {
  Parser parser(text);
  Program program = [&] {
    if (parser.accept("call")) {
      const Operation& operation = parser.operation();
      return Program(operation, parser.flags(operation));
    }
    parser.expect("graph");
    Ports ports;
    const auto graph = parser.graph(ports);
    if (ports.arguments.empty()) parser.refuse("a function takes at least one argument");
    return Program(std::make_shared<const Function>(graph, std::move(ports)));
  }();
  while (!parser.is_done()) {
    const bool is_jvp = parser.accept("jvp");
    if (!is_jvp) parser.expect("vjp");
    Index blanks = 0;
    if (parser.accept("blanks")) {
      parser.expect("=");
      blanks = parser.integer(0, (1 << kEach) - 1);
    }
    program = program.derivative(is_jvp ? Mode::jvp : Mode::vjp, static_cast<unsigned>(blanks));
  }
  return program;
} catch (const TypeError& error) {  // from the checks of flags, which calls share
  throw ValueError(error.what());
}

std::string Program::explain(const Backend* backend, const std::string& architecture) const {
  constexpr Index kEntriesShown = 16;
  if (!function_) return text();
  const std::string whole = text();
  const std::string shown = text(kEntriesShown);
  std::string words =
      message(name(), " runs ", function_->executable.path(backend, architecture), ".\n",
              whole.substr(0, whole.find('\n')), shown.substr(shown.find('\n')));
  for (std::size_t i = 0; i < function_->argument_names.size(); ++i) {
    words += message(i == 0 ? "The arguments are " : ", ", function_->argument_names[i]);
  }
  words += function_->argument_names.empty() ? "" : ".";
  for (std::size_t i = 0; i < function_->hazards.size(); ++i) {
    const auto& [cause, step, place] = function_->hazards[i];
    words += message("\nAn item can fail in step ", i + 1, step.empty() ? "" : ", ", step,
                     place.empty() ? "" : " at ", place, ".");
  }
  return words;
}

}  // namespace lanewise
