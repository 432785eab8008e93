#include "backends/cuda/codegen/statements.h"

#include "backends/cuda/codegen/expressions.h"

namespace lanewise::gpu {
namespace {

using ssa::Id;
using ssa::Instruction;
using ssa::kNone;
using ssa::Opcode;
using Role = ssa::Array::Role;

/// Whether a loop's body reads the outer array in place, as it does all but its carries.
bool is_read_in_place(const LoweredLoop& loop, const LoweredLoop::Link& link) {
  return loop.body.program.arrays[link.inner].role == Role::argument;
}

const char* c_type_of(Opcode opcode) {
  if (opcode >= Opcode::from_words && opcode <= Opcode::function) return "auto";
  const ssa::Kind kind = kind_of(opcode);
  return kind == ssa::Kind::mask ? "bool" : kind == ssa::Kind::offset ? "int" : "real";
}

}  // namespace

std::vector<bool> arrays_in_memory(const Lowered& lowered) {
  const ssa::Program& program = lowered.program;
  std::vector<bool> found;
  found.reserve(program.arrays.size());
  for (const ssa::Array& array : program.arrays) found.push_back(array.size > kMostInRegisters);
  for (const Instruction& x : program.instructions) {
    if (x.array >= 0 && x.operands[0] != kNone) found[x.array] = true;
    if (x.opcode != Opcode::call || !lowered.loops.contains(static_cast<int>(x.immediate)))
      continue;
    const LoweredLoop& loop = *lowered.loops.at(static_cast<int>(x.immediate));
    const std::vector<bool> inner = arrays_in_memory(loop.body);
    for (const auto& link : loop.given) {
      if (is_read_in_place(loop, link) && inner[link.inner]) found[link.outer] = true;
    }
    for (const auto* links : {&loop.sliced, &loop.stacked}) {
      for (const auto& link : *links) found[link.outer] = true;
    }
  }
  return found;
}

Statements::Statements(Code& code, Declarations& shared, const Lowered& lowered,
                       const std::map<std::int32_t, Storage>& given)
    : code_(code), shared_(shared), lowered_(lowered), program_(lowered.program) {
  const std::vector<bool> in_memory = arrays_in_memory(lowered);
  std::map<Index, Index> places;
  for (std::int32_t k = 0; k < std::ssize(program_.arrays); ++k) {
    const auto found = given.find(k);
    storage_.push_back(found != given.end() ? found->second
                                            : declare(program_.arrays[k], in_memory[k], places));
  }
}

/// `places` has the workspace's word for each place of the program, which arrays may share.
Storage Statements::declare(const ssa::Array& array, bool is_in_memory,
                            std::map<Index, Index>& places) {
  if (array.place < 0 || array.size == 0) return {};
  const std::string name = message("a", shared_.arrays++);
  if (array.role == Role::constants && is_in_memory) {
    shared_.tables += message("__device__ const UnsignedWord ", name, "_bits[] = {");
    for (const std::int64_t bits : array.bits)
      shared_.tables += message(static_cast<std::uint64_t>(bits), "U,");
    shared_.tables += "};\n";
    code_.line("const Table ", name, "{", name, "_bits};");
  } else if (is_in_memory) {
    const auto [place, is_new] = places.try_emplace(array.place, shared_.workspace_words);
    if (is_new) shared_.workspace_words += array.size;
    return {"workspace", message(place->second, " + ")};
  } else {
    std::string words;
    for (const std::int64_t bits : array.bits) words += constant_text(program_.real, bits) + ", ";
    code_.line("real ", name, "[", array.size, words.empty() ? "];" : "] = {" + words + "};");
  }
  return {name};
}

std::string Statements::accessed(const Instruction& x) const {
  const Id offset = x.operands[0];
  return storage_[x.array]
                 [offset == kNone ? message(x.immediate) : message(x.immediate, " + v", offset)];
}

void Statements::write(Id first, Id end) {
  for (Id i = first; i < end; ++i) write(i);
}

void Statements::write(Id i) {
  const Instruction& x = program_.instructions[i];
  const auto [a, b, c] = x.operands;
  switch (x.opcode) {
    case Opcode::constant: return;
    case Opcode::load: return code_.line("const real v", i, " = ", accessed(x), ";");
    case Opcode::store: return code_.line(accessed(x), " = ", value_text(program_, b), ";");
    case Opcode::loop:
      if (a != kNone) return code_.open("if (__builtin_expect(v", a, ", 0)) ");
      code_.line("#pragma unroll 1");
      return code_.open("for (int v", i, " = 0; v", i, " < ", x.immediate, "; ++v", i, ") ");
    case Opcode::end:
      if (b != kNone) code_.line("if (!v", b, ") break;");
      return code_.close();
    case Opcode::call: {
      const auto loop = lowered_.loops.find(static_cast<int>(x.immediate));
      if (loop != lowered_.loops.end()) return write_loop(*loop->second);
      return write_step(*lowered_.calls[x.immediate], program_.calls[x.immediate]);
    }
    default:
      code_.line("const ", c_type_of(x.opcode), " v", i, " = ", expression_of(program_, x), ";");
  }
}

void Statements::copy(const Storage& to, const Storage& from, Index words) {
  if (words == 0) return;
  code_.line(words <= kMostInRegisters ? "#pragma unroll" : "#pragma unroll 4");
  code_.line("for (int k = 0; k < ", words, "; ++k) ",
             to.end < 0 ? "" : message("if (", to.start, "k < ", to.end, ") "),
             Storage{to.name, to.start}["k"], " = ", from["k"], ";");
}

/// Each thread makes only its own item's trips.
void Statements::write_loop(const LoweredLoop& loop) {
  const auto size_of_body = [&](const LoweredLoop::Link& link) {
    return loop.body.program.arrays[link.inner].size;
  };
  const std::string trip = message("t", shared_.arrays++);
  const auto slice_of = [&](const LoweredLoop::Link& link) {
    const Storage& whole = storage_[link.outer];
    const Index size = program_.arrays[link.outer].size;
    Storage slice{whole.name, message(whole.start, trip, " * ", size_of_body(link), " + "),
                  whole.end};
    if (size >= loop.form.length * size_of_body(link)) return slice;
    // The last slice is short, so the bound must be of this array alone.
    const std::string name = message("a", shared_.arrays++);
    code_.line("const auto ", name, " = window([&](int k) -> decltype(auto) { return ", whole["k"],
               "; });");
    return Storage{name, message(trip, " * ", size_of_body(link), " + "), size};
  };

  code_.open();
  std::map<std::int32_t, Storage> given;
  for (const auto& link : loop.given) {
    if (is_read_in_place(loop, link)) given[link.inner] = storage_[link.outer];
  }
  for (const auto& link : loop.sliced) given[link.inner] = slice_of(link);
  std::vector<Storage> stacks;
  stacks.reserve(loop.stacked.size());
  for (const auto& link : loop.stacked) stacks.push_back(slice_of(link));
  Statements body(code_, shared_, loop.body, given);
  for (const auto& link : loop.given) {
    if (!is_read_in_place(loop, link))
      copy(body.storage(link.inner), storage_[link.outer], size_of_body(link));
  }

  const bool is_wide = program_.real == DType::float32;  // an int64 has two words
  std::string trips = message(loop.form.length);
  if (loop.count >= 0) {
    const Storage& count = storage_[loop.count];
    trips = message("at_most(", trips, ", from_words<Index>(", count["0"],
                    is_wide ? ", " + count["1"] : "", "))");
  }
  const std::string goes_on =
      loop.form.stops ? message(" && ", body.storage(loop.given[0].inner)["0"], " != 0") : "";
  code_.line("#pragma unroll 1");
  loop.form.reverse
      ? code_.open("for (int ", trip, " = ", trips, " - 1; ", trip, " >= 0; --", trip, ") ")
      : code_.open("for (int ", trip, " = 0; ", trip, " < ", trips, goes_on, "; ++", trip, ") ");
  if (loop.trip >= 0) {
    code_.line(body.storage(loop.trip)["0"], " = to_word<0>(", trip, ");");
    if (is_wide) code_.line(body.storage(loop.trip)["1"], " = 0;");
  }
  body.write(0, static_cast<Id>(loop.body.program.instructions.size()));
  for (std::size_t k = 0; k < stacks.size(); ++k)
    copy(stacks[k], body.storage(loop.stacked[k].inner), size_of_body(loop.stacked[k]));
  code_.close();
  for (const auto& link : loop.kept)
    copy(storage_[link.outer], body.storage(link.inner), size_of_body(link));
  code_.close();
}

}  // namespace lanewise::gpu
