#include <charconv>
#include <cmath>
#include <locale>

#include "core/message.h"
#include "ir/derivatives.h"
#include "ir/entries.h"
#include "ir/flag_names.h"
#include "ir/signature.h"
#include "ir/text.h"
#include "lanewise/error.h"

namespace lanewise {
namespace {

constexpr std::string_view kSigns = "()[]{},:=";
constexpr std::string_view kSpaces = " \n";

class TextFlag final : public FlagValue {
 public:
  TextFlag(FunctionRef<std::string_view()> word, FunctionRef<Alpha()> number)
      : word_(word), number_(number) {}

  [[nodiscard]] std::string_view text(FunctionRef<std::string()> /*expected*/) const override {
    return word_();
  }
  [[nodiscard]] bool truth() const override { return number() != 0.0; }
  [[nodiscard]] Alpha number() const override {
    if (!read_) read_ = number_();
    return *read_;
  }

 private:
  FunctionRef<std::string_view()> word_;
  FunctionRef<Alpha()> number_;
  mutable std::optional<Alpha> read_;
};

Step step_named(std::string_view name) {
#define LANEWISE_ADDRESS(primitive) &primitives::primitive,
  for (const Operation* primitive : {LANEWISE_FOR_EACH_PRIMITIVE(LANEWISE_ADDRESS)}) {
    if (primitive != &primitives::map && primitive->name == name) return {primitive};
  }
  for (int code = 0; name.starts_with("map.") && code < kEntryFunctions; ++code) {
    const auto function = static_cast<EntryFunction>(code);
    if (name.substr(4) == to_string(function)) return {&primitives::map, {}, function};
  }
  return {&find_operation(name)};
}

/// Whether a step of an operation of src/ops is one that tracing could record.
bool is_valid_call(const Step& step) {
  const Operation& operation = *step.operation;
  const Flags& flags = step.flags();
  if (!has_inputs(step, 1, operation.inputs.size()) || operation.is_internal || flags.save ||
      flags.vector || operation.is_product || !is_floating(step.inputs[0].dtype())) {
    return false;
  }
  const DType dtype = step.inputs[0].dtype();
  check_flags(operation.name, flags, dtype);
  for (int i = 0; i < operation.inputs.size(); ++i) {
    const Operand& declared = operation.inputs[i];
    const Value x = step.inputs[i];
    if (!x && declared.optional) continue;
    if (!x || x.dtype() != declared.dtype(dtype) || !x.shape().is_matrix() ||
        (declared.core[1] == '.' && x.cols() != 1)) {
      return false;
    }
  }
  return std::ranges::equal(operation.result_types(step.inputs, flags), step.results, {}, {},
                            &Value::type);
}

}  // namespace

Parser::Parser(std::string_view text) : text_(text) {
  if (text.size() > kMaxBytes) refuse(message("it is longer than ", kMaxBytes, " bytes"));
  expect("lanewise");
  if (const std::string_view version = word(); version != "2") {
    refuse("it is not of format 2, so it may need a later lanewise");
  }
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos || with_header(text.substr(end + 1)) != text) {
    refuse("it does not match its hash, so it has been damaged");
  }
  position_ = end;
}

void Parser::refuse(std::string_view reason) const {
  const auto line = 1 + std::ranges::count(text_.substr(0, position_), '\n');
  throw ValueError(message("lanewise: the program cannot be read, at line ", line, ": ", reason));
}

std::string_view Parser::peek() {
  constexpr std::size_t kLongestWord = 40;
  position_ = std::min(text_.find_first_not_of(kSpaces, position_), text_.size());
  const std::string_view rest = text_.substr(position_, kLongestWord);
  const auto ends_word = [](char x) {
    return kSigns.find(x) != std::string_view::npos || x <= ' ' || x > '~';
  };
  const auto length =
      static_cast<std::size_t>(std::ranges::find_if(rest, ends_word) - rest.begin());
  if (length == 0 && !rest.empty() && kSigns.find(rest[0]) == std::string_view::npos) {
    refuse("it has a character that is not printable ASCII");
  }
  if (length == kLongestWord) refuse("a word is too long");
  return rest.substr(0, std::max<std::size_t>(length, 1));
}

bool Parser::is_done() { return peek().empty(); }

bool Parser::accept(std::string_view token) {
  if (peek() != token) return false;
  position_ += token.size();
  return true;
}

void Parser::expect(std::string_view token) {
  if (!accept(token)) refuse(message("expected '", token, "', got '", peek(), "'"));
}

std::string_view Parser::word() {
  const std::string_view found = peek();
  if (found.empty()) refuse("it ends too soon");
  position_ += found.size();
  return found;
}

Index Parser::integer(Index least, Index most) {
  const std::string_view digits = word();
  Index value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size() || value < least ||
      value > most) {
    refuse(message("expected an integer from ", least, " to ", most, ", got '", digits, "'"));
  }
  return value;
}

double Parser::number() {
  const std::string_view digits = word();
  const double sign = digits[0] == '-' ? -1 : 1;
  const std::string_view magnitude = digits.substr(sign < 0 ? 1 : 0);
  if (magnitude == "inf") return sign * std::numeric_limits<double>::infinity();
  if (magnitude == "nan") return std::copysign(std::numeric_limits<double>::quiet_NaN(), sign);
  thread_local std::istringstream stream;
  stream.clear();
  stream.str(std::string(digits));
  stream.imbue(std::locale::classic());
  double value = 0;
  stream >> value;
  // libc++ reads a subnormal number rightly, but reports a failure.
  if (!stream.eof() || (stream.fail() && std::fpclassify(value) != FP_SUBNORMAL)) {
    refuse(message("expected a number, got '", digits, "'"));
  }
  return value;
}

Alpha Parser::complex_number() {
  if (!accept("[")) return number();
  const double re = number();
  expect(",");
  const double im = number();
  expect("]");
  return {re, im};
}

DType Parser::dtype() {
  const std::string_view name = word();
  for (int code = 0; code < kDTypeCount; ++code) {
    if (to_string(static_cast<DType>(code)) == name) return static_cast<DType>(code);
  }
  refuse(message("there is no type ", name));
}

void Parser::list(std::string_view open, std::string_view close, FunctionRef<void()> element) {
  expect(open);
  if (accept(close)) return;
  element();
  while (accept(",")) element();
  expect(close);
}

Shape Parser::axes(Index least) {
  Shape numbers;
  list("[", "]", [&] {
    if (numbers.size() == kMaxItemRank)
      refuse(message("a value has at most ", kMaxItemRank, " axes"));
    numbers.push_back(integer(least, kMaxItemSize));
  });
  return numbers;
}

Shape Parser::shape(Index least) {
  const Shape lengths = axes(least);
  Index size = 1;
  for (const Index length : lengths) {
    size *= std::max<Index>(length, 1);
    if (size > kMaxItemSize) refuse(message("a value has at most ", kMaxItemSize, " entries"));
  }
  return lengths;
}

Port Parser::port() {
  expect(":");
  const DType type = dtype();
  return {type, shape(0)};
}

void Parser::name(std::string_view attribute) {
  expect(attribute);
  expect("=");
}

Value Parser::value(const std::vector<Value>& known) {
  if (accept("_")) return {};
  const std::string_view text = word();
  std::size_t number = known.size();
  const char* const end = std::from_chars(text.data() + 1, text.data() + text.size(), number).ptr;
  const std::string_view view = text.substr(end - text.data());
  const bool transposes = view == ".T" || view == ".H";
  const bool conjugates = view == ".conj" || view == ".H";
  if (text[0] != '%' || number >= known.size() || !(view.empty() || transposes || conjugates)) {
    refuse(message("'", text, "' is not a value that has been defined"));
  }
  const Value x = known[number];
  if (x.size() == 0 || (transposes && !x.shape().is_matrix()))
    refuse(message(text, " cannot be read"));
  return x.viewed(transposes, conjugates);
}

const Operation& Parser::operation() { return find_operation(word()); }

Flags Parser::flags(const Operation& operation) {
  Flags all;
  for (std::string_view key = peek();
       key == "save" || (!key.empty() && declares_flag(operation, key)); key = peek()) {
    name(key);
    const auto read_word = [&] { return word(); };
    const auto read_number = [&] { return complex_number(); };
    set_flag(all, operation, operation.name, key, TextFlag(read_word, read_number));
  }
  if (peek() == "precision") {
    name("precision");
    all.precision = dtype();
    if (!is_floating(*all.precision)) refuse("a precision must be of floating point");
  }
  return all;
}

Attributes Parser::attributes(const Step& step) {
  const Operation& operation = *step.operation;
  const std::size_t kind = operation.attribute;
  if (!operation.is_primitive()) return flags(operation);
  if (kind == attribute_index<Literal>()) {
    auto values = std::make_shared<std::vector<double>>();
    list("[", "]", [&] { values->push_back(number()); });
    return Literal{values};
  }
  if (kind == attribute_index<Alpha>()) {
    if (peek() != "alpha") return Alpha(1);
    name("alpha");
    return complex_number();
  }
  if (kind == attribute_index<JoinedAxis>()) {
    name("axis");
    return JoinedAxis{static_cast<int>(integer(-kMaxItemRank, -1)) + kMaxItemRank};
  }
  if (kind == attribute_index<InfoOffset>()) {
    name("offset");
    return InfoOffset{static_cast<std::int32_t>(integer(0, kMaxItemSize))};
  }
  const auto count = [&](std::string_view attribute, int least, int most) {
    name(attribute);
    return static_cast<int>(integer(least, most));
  };
  if (kind == attribute_index<Moving>()) return Moving{count("moving", 1, step.inputs.size())};
  if (kind == attribute_index<Loop>()) {
    Loop form{count("length", 1, kMaxItemSize)};
    form.carries = count("carries", 0, step.inputs.size());
    form.sequences = count("sequences", 0, step.inputs.size() - form.carries);
    form.constants = step.inputs.size() - form.carries - form.sequences;
    form.reverse = accept("reverse");
    form.stops = accept("stops");
    return form;
  }
  if (kind == attribute_index<Window>()) {
    Window shown;
    name("start");
    shown.start = integer(0, kMaxItemSize);
    name("shape");
    shown.shape = Extents(shape(1));
    name("strides");
    std::ranges::copy_backward(axes(-kMaxItemSize), shown.strides.end());
    return shown;
  }
  if (kind != attribute_index<TermWeights>()) return step.attributes;
  TermWeights weights;
  name("weights");
  for (int i = 0; i < (step.inputs[1] ? 2 : 1); ++i) {
    std::vector<float> parts;
    const auto read = [&] {
      const double weight = number();
      if (!(std::abs(weight) <= std::numeric_limits<float>::max()))
        refuse("a weight must be finite");
      parts.push_back(static_cast<float>(weight));
    };
    if (i > 0) expect(",");
    peek() == "[" ? list("[", "]", read) : read();
    if (parts.size() != 1 && parts.size() != 3) refuse("a term has one weight, or three");
    weights[i] = {parts.front(), parts[parts.size() / 2], parts.back()};
  }
  return weights;
}

void Parser::step(Graph& graph, std::vector<Value>& known, int depth) {
  if (++steps_ > Graph::kMaxSteps) refuse(message("it has more than ", Graph::kMaxSteps, " steps"));
  SmallVector<ValueType, 4> types;
  do {
    if (types.size() == Graph::kMaxSteps) refuse("a step has too many results");
    expect(message("%", std::to_string(known.size() + types.size())));
    const Port result = port();
    types.push_back({result.dtype, Extents(result.shape)});
  } while (accept(","));
  expect("=");
  Step read = step_named(word());
  list("(", ")", [&] { read.inputs.push_back(value(known)); });
  read.attributes = attributes(read);
  const bool has_many_results = read.operation == &primitives::loop || is_derivative(read);
  const bool has_regions = has_many_results || read.operation == &primitives::custom_rule ||
                           read.operation == &primitives::implicit_root;
  while (has_regions && accept("graph")) {
    if (depth > Graph::kMaxDepth) refuse("its regions nest too deeply");  // one may be a rule
    Ports ports;
    const Graph& region = *read.regions.emplace_back(this->graph(ports, depth + 1));
    if (region.real != graph.real || region.info) refuse("a region does not fit its graph");
  }

  for (const Value& x : graph.append(std::move(read), types)) known.push_back(x);
  const Step& added = graph.steps.back();
  const Operation& operation = *added.operation;
  const auto is_rounded = [](const Value& x) { return x && is_half(x.dtype()); };
  const bool has_halves = std::ranges::any_of(added.inputs, is_rounded) ||
                          std::ranges::any_of(added.results, is_rounded);
  const bool is_valid =
      (!has_halves || &operation == &primitives::convert) &&
      (operation.is_primitive()
           ? (types.size() == 1 || has_many_results) &&
                 std::ranges::all_of(added.results, &Value::size) && operation.is_valid(added)
           : is_valid_call(added));
  if (!is_valid) refuse(message("the operands and results of ", operation.name, " do not fit"));
}

std::shared_ptr<Graph> Parser::graph(Ports& ports, int depth) {
  const DType real = dtype();
  if (real != DType::float32 && real != DType::float64) refuse("a graph is of float32 or float64");
  auto graph = std::make_shared<Graph>(real);
  std::vector<Value> known;
  list("(", ")", [&] {
    if (++steps_ > Graph::kMaxSteps) refuse("it has too many arguments");
    expect(message("%", std::to_string(known.size())));
    known.push_back(graph->add_argument(ports.arguments.emplace_back(port()).type()));
  });
  expect("{");
  while (!accept("return")) step(*graph, known, depth);
  do {
    if (++steps_ > Graph::kMaxSteps) refuse("it has too many results");
    const Value x = value(known);
    const ValueType type = ports.results.emplace_back(port()).type();
    if (x ? x.type() != type : type.shape.size() > 0) refuse("a result is not of its value's type");
    graph->outputs.push_back(x);
  } while (accept(","));
  if (accept("info")) {
    graph->info = value(known);
    if (!graph->info.made_by(primitives::first_failure))
      refuse("info must come from first_failure");
  }
  expect("}");
  graph->eliminate_dead_steps();
  return graph;
}

}  // namespace lanewise
