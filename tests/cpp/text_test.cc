// The text form of programs. A stored text is untrusted: it is refused, or else it is safe to run.
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "backends/any_element.h"
#include "core/message.h"
#include "core/stack.h"
#include "lanewise/lanewise.h"
#include "program/invocation.h"
#include "support/traced.h"

namespace lanewise::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Items = std::vector<Item>;

constexpr Index kBatch = 3;

Program with_integers() {
  const std::vector<Port> ports{
      {DType::float64, {2, 2, 2, 3}}, {DType::int64, {3}}, {DType::boolean, {3}}};
  return traced(DType::float64, ports, [](const Items& x) {
    const Item k = maximum(x[1] * x[1], -x[1]);
    const Item joined = items::concatenate({x[0], x[0].sliced(1, 1, 1)}, 1);
    return Items{scatter_add(take(x[0], k), x[1], {2, 2}), sum(joined, 2), where(x[2], k, x[1]),
                 (x[1] < k).astype(DType::boolean), update(x[0], k.astype(DType::float64), 1, {2})};
  });
}

Program with_odd_constants() {
  static const std::vector<double> kOdd{std::nan(""), -0.0, 0.1, -HUGE_VAL, 5e-324, 1.0 / 3};
  return traced(DType::float64, {{DType::float64, {6}}},
                [](const Items& x) { return Items{copysign(x[0], view(kOdd, {6}))}; });
}

Program with_failures() {
  return traced(
      DType::float64, {{DType::complex128, {2, 2}}, {DType::complex128, {2}}}, [](const Items& x) {
        const auto [lu, pivots] = lu_factor(x[0]);
        const Item y = lu_solve(lu, pivots, x[1]) + solve(x[0].adjoint(), x[1].conjugated());
        return Items{matmul(tril(x[0]), y, {.alpha = {1, 2}}), complex(imag(y), real(y)), pivots};
      });
}

Program with_decompositions() {
  return traced(DType::float32, {{DType::float32, {3, 2}}}, [](const Items& x) {
    const Item gram = matmul(x[0].transposed(), x[0]);
    return Items{qr(x[0]).r, svdvals(x[0]), cholesky(gram, {Triangle::upper}), powmh(gram, 1.5)};
  });
}

Program with_a_custom_rule() {
  return traced(DType::float32, {{DType::float32, {2}}, {DType::float32, {}}}, [](const Items& x) {
    const Item y = items::custom_rule([](const Items& z) { return floor(z[0]); },
                                      [](const Items& z) { return tanh(z[0]); }, {x[0] * x[1]});
    return Items{y / stop_gradient(x[0]).astype(DType::float16), x[0].sliced(0, 0, 0)};
  });
}

Program with_an_implicit_root() {
  return traced(DType::float64, {{DType::float64, {2}}}, [](const Items& x) {
    const Item square = x[0] * x[0] + 1.0;
    return Items{
        items::implicit_root([&](const Items& z) { return z[0] * z[0] - square; }, sqrt(square))};
  });
}

std::vector<Program> samples() {
  const Program solve(ops::solve, {.trans = Trans::transpose, .assume = Assume::positive_definite});
  return {solve,
          solve.derivative(Mode::vjp, 2),
          Program(ops::matmul, {.alpha = {0.1, -2}}),
          Program(ops::pinv, {.rtol = 1e-3}).derivative(Mode::jvp),
          with_integers(),
          with_integers().derivative(Mode::vjp),
          with_odd_constants(),
          with_failures(),
          with_failures().derivative(Mode::vjp),
          with_decompositions(),
          with_an_implicit_root(),
          with_an_implicit_root().derivative(Mode::jvp).derivative(Mode::vjp),
          with_a_custom_rule(),
          with_a_custom_rule().derivative(Mode::jvp).derivative(Mode::vjp)};
}

/// Small whole numbers, of which some are no valid pivots or indices.
Array filled(const Port& port) {
  Shape shape{kBatch};
  for (const Index length : port.shape) shape.push_back(length);
  Array x(port.dtype, shape);
  for (Index k = 0; k < x.size(); ++k) {
    const auto value = static_cast<float>(k * 5 % 7 - 1);
    if (is_floating(port.dtype)) {
      with_compute_type(port.dtype, [&]<class T>(T) { write_element(x, k, T(value)); });
    } else {
      store_as(port.dtype, x.data(), k, value);
    }
  }
  return x;
}

/// The arguments and then the results. A single call gets matrices of order 2.
std::vector<Port> ports_of(const Program& program) {
  std::vector<Port> ports;
  if (const Function* function = program.function()) {
    ports = function->ports.arguments;
    ports.insert(ports.end(), function->ports.results.begin(), function->ports.results.end());
    return ports;
  }
  for (const OperandList* list : {&program.operation()->inputs, &program.operation()->results}) {
    for (const Operand& x : *list) {
      const auto lacking = static_cast<int>(std::ranges::count(x.core, '.'));
      if (!x.saved)
        ports.push_back({x.dtype(DType::complex128), Shape{2, 2}.without_last(lacking)});
    }
  }
  return ports;
}

/// The bytes of each result, on a small batch.
std::vector<std::string> run(const Program& program, const Backend* backend = nullptr) {
  const std::vector<Port> ports = ports_of(program);
  const int first_result = program.operand_count() - program.result_count();
  std::vector<Array> arrays;
  std::vector<ConstView> operands(program.operand_count());
  for (int i = 0; i < program.operand_count(); ++i) {
    const auto [port, role] = program.operand(i);
    if (port >= std::ssize(ports) || role == Program::Role::residual) continue;
    const bool moves =
        role == Program::Role::seed || (!program.levels().empty() && i >= first_result);
    if (moves && !is_floating(ports[port].dtype)) continue;
    const Array& x = arrays.emplace_back(filled(ports[port]));
    operands[i] = role == Program::Role::blank ? blank_for(x.shape(), x.dtype()) : x;
  }
  const Invocation invocation(program, operands);
  const bool has_info = program.levels().empty() &&
                        (program.function() != nullptr || program.operation()->failure != nullptr);
  std::vector<Array> results;
  for (const auto& [shape, dtype] : invocation.results(has_info))
    results.emplace_back(dtype, shape);
  const std::vector<View> outputs(results.begin(), results.end() - int{has_info});
  invocation.run(outputs, has_info ? results.back() : View(), {.backend = backend});
  std::vector<std::string> bytes;
  bytes.reserve(results.size());
  for (const Array& x : results) {
    bytes.emplace_back(reinterpret_cast<const char*>(x.data()), x.size() * size_of(x.dtype()));
  }
  return bytes;
}

TEST(Text, ReadsBackAsTheSameProgram) {
  for (const Program& program : samples()) {
    const std::string text = program.text();
    SCOPED_TRACE(text);
    const Program read = Program::parse(text);
    EXPECT_EQ(read.text(), text);
    EXPECT_EQ(read.flags(), program.flags());
    if (program.function() != nullptr) {
      EXPECT_EQ(run(read), run(program));
    }
  }
}

TEST(Text, SpellsFlagsAndConstantsExactly) {
  EXPECT_EQ(samples()[1].text(),
            with_header("call solve trans=T assume=positive_definite\nvjp blanks=2\n"));
  EXPECT_THAT(with_odd_constants().text(),
              HasSubstr("[nan,-0,0.1,-inf,4.94065645841247e-324,0.33333333333333331]"));
}

auto is_refused(const char* words) { return ThrowsMessage<ValueError>(HasSubstr(words)); }

TEST(Text, RefusesDamageAndOtherVersions) {
  const auto reading = [](std::string text) {
    return [text = std::move(text)] { Program::parse(text); };
  };
  const std::string text = with_header("call inv\n");
  EXPECT_THAT(reading(text + "jvp\n"), is_refused("does not match its hash"));
  EXPECT_THAT(reading(text.substr(0, text.find('\n'))), is_refused("does not match its hash"));
  EXPECT_THAT(reading("lanewise 3" + text.substr(10)), is_refused("not of format 2"));
  EXPECT_THAT(reading(""), is_refused("expected 'lanewise'"));
  EXPECT_THAT(reading(std::string(Parser::kMaxBytes + 1, ' ')), is_refused("is longer than"));
}

std::string repeated(std::string_view part, int count) {
  std::string whole;
  for (int i = 0; i < count; ++i) whole += part;
  return whole;
}

TEST(Text, RefusesWhatIsInvalidOrPassesALimit) {
  const auto taking = [](const std::string& type) {
    return message("graph float64(%0: ", type, ") { return %0: ", type, " }");
  };
  const auto computing = [](const std::string& step) {
    return message("graph float64(%0: float64[2]) { %1: float64[2] = ", step,
                   " return %1: float64[2] }");
  };
  const std::string region = "graph float64(%0: float64[]) { %1: float64[] = custom_rule(%0) ";
  const std::vector<std::pair<std::string, const char*>> cases{
      {"call invert", "no operation invert"},
      {"call powmh p=[1,1]", "p must be real"},
      {"call inv " + repeated("jvp ", 100), "too many operands"},
      {"call inv vjp blanks=2", "only the inputs"},
      {"call " + repeated("a", 40), "a word is too long"},
      {"call \tinv", "not printable"},
      {"graph float64() { %0: float64[] = zeros() return %0: float64[] }", "at least one argument"},
      {taking("float64[1,1,1,1,1]"), "at most 4 axes"},
      {taking("float64[65536,32768]"), "at most 2147483647 entries"},
      {taking("float64[-1]"), "expected an integer"},
      {repeated(region, 11), "nest too deeply"},
      {"graph float64(%0: int32[0]) { return " + repeated("_:int32[0],", Graph::kMaxSteps),
       "too many results"},
      {computing("map.sin(%1)"), "not a value that has been defined"},
      {computing("map.sin(%0, %0)"), "do not fit"},
      {computing("constant() [1,2,3]"), "do not fit"},
      {computing("window(%0) start=1 shape=[2] strides=[1]"), "do not fit"},
      {computing("take(%0, %0)"), "do not fit"},
      {computing("combine(%0) weights=1e39"), "must be finite"},
      {computing("loop(%0) length=2 carries=2"), "expected an integer from 0 to 1"},
      {computing("loop(%0) length=3 carries=0 sequences=1 " + taking("float64[]")), "do not fit"},
      {computing("loop(%0) length=3 carries=1 sequences=0 stops " + taking("float64[2]")),
       "do not fit"},
      {computing("jvp(%0) moving=1 " + taking("float64[2]")), "do not fit"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { Program::parse(with_header(each.first)); }, is_refused(each.second))
        << each.first.substr(0, 200);
  }
}

/// A graph for each step, so that a change of type or shape has no later step to disagree with.
std::vector<Program> single_steps() {
  std::vector<Program> programs;
  for (const std::string_view step : {
           "float32[2,2] = product(%0, %0.T) alpha=2",
           "float32[2,3] = combine(%0, %0) weights=[1,0,2],1",
           "float32[2,3] = multiply(%0, %0)",
           "float32[2,1] = sum(%0)",
           "complex64[2,3] = complex(%0, _)",
           "float32[2,3] = map.hypot(%0, %0)",
           "int64[2,3] = map.remainder(%1, %1)",
           "float64[2,3] = convert(%1)",
           "int32[2] = constant() [1,-1]",
           "float32[2,2,3] = broadcast(%0)",
           "float32[2,2] = window(%0) start=1 shape=[2,2] strides=[3,1]",
           "float32[7] = update(_, %0) start=0 shape=[2,3] strides=[1,2]",
           "float32[4,3] = concatenate(%0, %0) axis=-2",
           "float32[2,3] = take(%0, %1)",
           "float32[4] = scatter_add(%0, %1)",
           "float32[2,3] = where(%1, %0, _)",
           "float32[] = any_nonzero(%0, %0)",
           // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): these steps need several lines
           "float32[2,3], %3: int64[2,3] = loop(%0, %1) length=2 carries=0 sequences=2 reverse "
           "graph float32(%0: float32[3], %1: int64[3]) { return %0: float32[3], %1: int64[3] }",
           "float32[2,3] = loop(%0, %0) length=3 carries=1 sequences=0 graph float32(%0: "
           "float32[2,3], %1: float32[2,3]) { %2: float32[2,3] = multiply(%0, %1) return %2: "
           "float32[2,3] }",
           "float32[2,3], %3: float32[6,6] = jacobian(%0) moving=1 graph float32(%0: float32[2,3]) "
           "{ return %0: float32[2,3] }",
           "float32[2,3], %3: float32[2,3] = jvp(%0, %0) moving=1 graph float32(%0: float32[2,3]) "
           "{ return %0: float32[2,3] }",
           "float32[3,2], %3: int32[] = pinv(%0) rtol=0.1",
       }) {
    const std::string body =
        message("graph float32(%0: float32[2,3], %1: int64[2,3]) {\n%2: ", step,
                "\nreturn %2: ", step.substr(0, step.find(']') + 1), "\n}\n");
    programs.push_back(Program::parse(with_header(body)));
    programs.push_back(programs.back().derivative(Mode::vjp));
  }
  return programs;
}

/// Changes valid texts. Most changes swap like for like, so that many get past the grammar to the
/// checks of the steps.
class Mutator {
 public:
  explicit Mutator(const std::vector<Program>& programs) {
    for (const Program& program : programs) {
      const std::string text = program.text();
      texts_.push_back(split(text.substr(text.find('\n') + 1)));
      for (const std::string& token : texts_.back()) learn(token);
    }
    for (const Operation* operation : operations()) learn(operation->name);
    for (int code = 0; code < kDTypeCount; ++code)
      learn(std::string(to_string(static_cast<DType>(code))));
    for (int code = 0; code < kEntryFunctions; ++code) {
      learn(message("map.", to_string(static_cast<EntryFunction>(code))));
    }
    for (const char* token : {"_", "-1", "4", "7", "2147483647", "1e308", "zeros", "any_nonzero"})
      learn(token);
  }

  std::string next() {
    Tokens tokens = pick(texts_);
    for (int changes = below(4) == 0 ? 2 : 1; changes > 0; --changes) change(tokens);
    std::string body;
    for (const std::string& token : tokens) body += token;
    if (below(16) == 0) body[below(body.size())] = static_cast<char>(below(256));
    if (below(64) == 0) body.resize(below(body.size()));
    return body;
  }

 private:
  using Tokens = std::vector<std::string>;
  enum Kind : std::uint8_t { kSign, kValue, kNumber, kType, kName, kKinds };

  static Tokens split(const std::string& body) {
    Tokens tokens;
    for (std::size_t at = 0; at < body.size(); at += tokens.back().size()) {
      const std::size_t end = std::max(body.find_first_of("()[]{},:= \n", at), at + 1);
      tokens.push_back(body.substr(at, end - at));
    }
    return tokens;
  }

  static Kind kind_of(const std::string& token) {
    if (token[0] == '%' || token == "_") return kValue;
    if (token[0] == '-' || std::isdigit(token[0]) != 0) return kNumber;
    if (token == "bool" || (std::isdigit(token.back()) != 0 && !token.starts_with("map.")))
      return kType;
    return std::isalpha(token[0]) != 0 ? kName : kSign;
  }

  void learn(const std::string& token) {
    Tokens& alike = known_[kind_of(token)];
    if (std::ranges::find(alike, token) == alike.end()) alike.push_back(token);
  }

  void change(Tokens& tokens) {
    auto at = tokens.begin() + below(tokens.size());
    while (kind_of(*at) == kSign && below(32) != 0) at = tokens.begin() + below(tokens.size());
    const std::string old = *at;
    const std::string other = pick(known_[kind_of(old)]);
    switch (below(16)) {
      case 0: tokens.erase(at); break;
      case 1: tokens.insert(at, pick(known_[below(kKinds)])); break;
      case 2: tokens.insert(at, {other, ","}); break;
      case 3: *at += kind_of(old) == kValue ? pick(Tokens{".T", ".H", ".conj"}) : "0"; break;
      case 4: tokens.emplace_back(below(2) == 0 ? "jvp\n" : "vjp\n"); break;
      case 5:
      case 6:
      case 7: std::ranges::replace(tokens, old, other); break;
      default: *at = other;
    }
  }

  /// The standard's distributions differ between libraries, and its engines do not.
  Index below(std::size_t count) { return static_cast<Index>(random_() % count); }
  template <class T>
  T pick(const std::vector<T>& all) {
    return all[below(all.size())];
  }

  std::mt19937 random_{static_cast<unsigned>(testing::GTEST_FLAG(random_seed))};
  std::vector<Tokens> texts_;
  std::array<Tokens, kKinds> known_;
};

bool is_small(const Graph& graph) {
  constexpr Index kMostEntries = 1000;
  const auto has_small_regions = [](const Step& step) {
    return std::ranges::all_of(step.regions, [](const Region& x) { return is_small(*x); });
  };
  return std::ranges::all_of(graph.nodes,
                             [](const Node& x) { return x.shape.size() <= kMostEntries; }) &&
         std::ranges::all_of(graph.steps, has_small_regions);
}

/// The seed is 0 unless --gtest_random_seed gives another.
TEST(Text, AMutatedTextIsRefusedOrRuns) {
  constexpr int kMutants = 12'000;
  std::vector<Program> programs = samples();
  std::ranges::move(single_steps(), std::back_inserter(programs));
  Mutator mutator(programs);
  int ran = 0;
  for (int i = 0; i < kMutants && !HasFailure(); ++i) {
    const std::string body = mutator.next();
    SCOPED_TRACE(body);
    std::optional<Program> program;
    try {
      program = Program::parse(with_header(body));
    } catch (const ValueError&) {
      continue;
    } catch (const std::exception& error) {
      FAIL() << error.what();
    }
    EXPECT_NO_THROW(EXPECT_EQ(Program::parse(program->text()).text(), program->text()));
    const Function* function = program->function();
    if (function != nullptr && !is_small(function->executable.graph())) continue;
    try {
      run(*program);
      run(*program, &find_backend("reference"));
      ++ran;
    } catch (const NoDerivative&) {
      EXPECT_FALSE(program->levels().empty());
    } catch (const std::exception& error) {
      // Only when it runs does a single call meet operands, which may not suit it.
      EXPECT_EQ(function, nullptr) << error.what();
    }
  }
  EXPECT_GT(ran, kMutants / 20);
}

}  // namespace
}  // namespace lanewise::test
