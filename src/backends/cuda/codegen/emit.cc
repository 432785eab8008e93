#include "backends/cuda/codegen/emit.h"

#include "backends/cuda/codegen/expressions.h"
#include "backends/cuda/codegen/library.h"
#include "backends/cuda/codegen/statements.h"

namespace lanewise::gpu {
namespace {

using ssa::Id;
using ssa::Opcode;

/// Longer items pass through the tile in chunks of 32 words, so that it leaves room for many warps.
constexpr Index kLongestTileRow = 41;

class Emitter {
 public:
  Emitter(const Lowered& lowered, const KernelForm& form)
      : lowered_(lowered),
        program_(lowered.program),
        graph_(*lowered.graph),
        form_(form),
        arguments_(graph_.arguments.size()),
        operands_(static_cast<int>(lowered.operands.size())) {}

  void write(Source& source) {
    for (int i = 0; i < operands_; ++i) {
      tile_row_ = std::clamp(size_of_operand(i) | 1, tile_row_, kLongestTileRow);
      first_sums_.push_back(sums_);
      if (is_summed(i)) sums_ += size_of_operand(i);
    }
    write_items_kernel();
    if (sums_ > 0) write_sums_kernel();
    source.text =
        message(header(), "namespace lanewise::gpu {\n", declarations_.tables, code_.text(), "}\n");
    source.shared_bytes = static_cast<int>(kGeneratedBlock * tile_row_ * size_of(program_.real));
    source.workspace_words = declarations_.workspace_words;
    source.sums = sums_;
  }

 private:
  [[nodiscard]] Index size_of_operand(int i) const {
    return program_.arrays[lowered_.operands[i]].size;
  }
  [[nodiscard]] bool is_summed(int i) const {
    return i >= arguments_ && form_.operands[i].spacing == Spacing::same;
  }

  [[nodiscard]] std::string header() const {
    const char* const integer = program_.real == DType::float64 ? "long long" : "int";
    Code own;
    own.open("namespace lanewise::gpu ");
    own.line("using real = ", type_name(program_.real), ";");
    own.line("using UnsignedWord = unsigned ", integer, ";");
    own.line("using SignedWord = ", integer, ";");
    own.line("enum class Order { by_rows, by_columns, strided };");
    own.line("enum class Spacing { dense, same, strided };");
    own.line("constexpr int kBlock = ", kGeneratedBlock, ", kTileRow = ", tile_row_,
             ", kMostInRegisters = ", kMostInRegisters, ";");
    own.line("constexpr int kRank = ", form_.rank, ", kOperands = ", form_.operands.size(),
             ", kSums = ", sums_, ", kWorkspaceWords = ", declarations_.workspace_words, ";");
    own.line(
        "constexpr bool kGoesRound = ",
        form_.goes_round || sums_ > 0 || declarations_.workspace_words > 0 ? "true;" : "false;");
    own.close();
    return common_text(form_.warp) + own.text() + graph_text(declarations_.has_steps);
  }

  void open_kernel(std::string_view name) {
    // Asking for one resident block keeps the compiler from spilling to make room for more.
    code_.open(R"(extern "C" __global__ void __launch_bounds__(kBlock, 1) )", name,
               "(const Parameters p) ");
    code_.line("Warp warp;");
  }

  void declare_stack(int i, const ValueType& type) {
    const auto [dtype, order, spacing, is_conjugated] = form_.operands[i];
    const Index word = size_of(program_.real);
    const char* const part = is_half(type.dtype)     ? "unsigned short"
                             : size_of(dtype) < word ? type_name(dtype)
                                                     : "real";
    code_.line("const Stack<", part, ", ", std::max<Index>(size_of(dtype) / word, 1), ", ",
               type.shape.rows(), ", ", type.shape.cols(), ", Order(", static_cast<int>(order),
               "), Spacing(", static_cast<int>(spacing), "), ", is_conjugated ? "true" : "false",
               "> x", i, "(p, p.operands[", i, "], warp);");
  }

  void declare_stack(int i) {
    declare_stack(i,
                  (i < arguments_ ? graph_.arguments[i] : graph_.outputs[i - arguments_]).type());
  }

  /// The first and the last statement that touch an array, each as the instruction that it starts
  /// at.
  struct Uses {
    Id first = -1, last_write = -1;
  };

  /// The warp moves operands together, so only between the statements that are in no loop.
  [[nodiscard]] std::pair<std::vector<Id>, std::vector<Uses>> statements_and_uses() const {
    std::vector<Id> starts;
    std::vector<Uses> uses(program_.arrays.size());
    const auto touch = [&](std::int32_t array, bool writes) {
      if (uses[array].first < 0) uses[array].first = starts.back();
      if (writes) uses[array].last_write = starts.back();
    };
    for (Id i = 0, depth = 0; i < std::ssize(program_.instructions); ++i) {
      const ssa::Instruction& x = program_.instructions[i];
      if (depth == 0) starts.push_back(i);
      depth += x.opcode == Opcode::loop ? 1 : x.opcode == Opcode::end ? -1 : 0;
      if (x.array >= 0) touch(x.array, x.opcode == Opcode::store);
      if (x.opcode != Opcode::call) continue;
      for (const std::int32_t array : program_.calls[x.immediate].inputs) touch(array, false);
      for (const std::int32_t array : program_.calls[x.immediate].results) touch(array, true);
    }
    starts.push_back(static_cast<Id>(program_.instructions.size()));
    return {std::move(starts), std::move(uses)};
  }

  void write_items_kernel() {
    open_kernel(kItemsKernel);
    code_.line("if (!warp.starts(p)) return;");
    code_.line("const Workspace workspace(p, warp);");
    code_.open("do ");
    const std::vector<bool> in_memory = arrays_in_memory(lowered_);
    std::map<std::int32_t, Storage> given;
    for (int i = 0; i < operands_; ++i) {
      declare_stack(i);
      // What items share is read where it is needed, from the cache, so it takes no registers.
      if (i < arguments_ &&
          (in_memory[lowered_.operands[i]] || form_.operands[i].spacing == Spacing::same))
        given[lowered_.operands[i]] = {message("x", i)};
    }
    Statements statements(code_, declarations_, lowered_, given);

    // An argument comes in when it is first needed, and an output leaves as soon as it is whole.
    const auto [starts, uses] = statements_and_uses();
    std::multimap<Id, int> moves;
    for (int i = 0; i < operands_; ++i) {
      const std::int32_t array = lowered_.operands[i];
      const auto [first, last_write] = uses[array];
      if (i >= arguments_) {
        moves.emplace(last_write + 1, i);
      } else if (!given.contains(array) && program_.arrays[array].place >= 0) {
        moves.emplace(program_.arrays[array].is_result ? 0 : first, i);
      }
    }
    auto move = moves.begin();
    for (std::size_t k = 0; k < starts.size(); ++k) {
      for (; move != moves.end() && move->first <= starts[k]; ++move)
        write_move(move->second, statements.storage(lowered_.operands[move->second]));
      if (k + 1 < starts.size()) statements.write(starts[k], starts[k + 1]);
    }
    write_report(statements);
    code_.close(" while (warp.goes_on(p));");
    code_.close();
  }

  void write_move(int i, const Storage& words) {
    if (i < arguments_) return code_.line("x", i, ".load(", words.name, ");");
    code_.line("x", i,
               is_summed(i) ? message(".add(p.partial_sums + ", first_sums_[i], ", ") : ".store(",
               "[&](int k) -> real { return ", words["k"], "; });");
  }

  void write_report(const Statements& statements) {
    const bool can_fail = lowered_.status >= 0;
    if (std::ssize(form_.operands) > operands_) {
      declare_stack(operands_, {DType::int32});
      code_.line("x", operands_, ".store([&](int) -> real { return ",
                 can_fail ? statements.storage(lowered_.status)["1"] : "0", "; });");
    }
    if (!can_fail) return;
    code_.line("sync_warp();  // another thread may have stored this one's results");
    code_.open("if (const int alarm = from_words<int>(", statements.storage(lowered_.status)["0"],
               "); alarm != 0 && warp.lane < warp.count) ");
    code_.line("if (p.flags != nullptr) atomicOr(p.flags, alarm);");
    for (int i = arguments_; i < operands_; ++i) code_.line("x", i, ".spoil();");
    code_.close();
  }

  void write_sums_kernel() {
    open_kernel(kSumsKernel);
    code_.line("if (warp.number >= kSums) return;");
    code_.line("const real total = total_of(p, warp);");
    code_.line("if (warp.lane != 0) return;");
    for (int i = operands_ - 1; i >= 0; --i) {
      if (!is_summed(i)) continue;
      declare_stack(i);
      code_.line("if (warp.number >= ", first_sums_[i], ") return x", i, ".set(int(warp.number) - ",
                 first_sums_[i], ", total);");
    }
    code_.close();
  }

  const Lowered& lowered_;
  const ssa::Program& program_;
  const Graph& graph_;
  const KernelForm& form_;
  int arguments_, operands_;
  Code code_;
  Declarations declarations_;
  Index tile_row_ = 3;  // so that a tile can hold a double for each thread
  Index sums_ = 0;
  std::vector<Index> first_sums_;  // by operand
};

}  // namespace

std::shared_ptr<const Source> emit(const Lowered& lowered, const KernelForm& form) {
  auto source = std::make_shared<Source>();
  Emitter(lowered, form).write(*source);
  return source;
}

}  // namespace lanewise::gpu
