// Machine code against the interpreter on random programs, and against the caller's memory.
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>
#include <set>

#include "backends/cpu/codegen/generate.h"
#include "backends/cpu/codegen/schedule.h"
#include "core/tiles.h"
#include "lower/builder.h"
#include "support/emitters.h"

namespace lanewise::test {
namespace {

using ssa::Id;
using ssa::kNone;
using ssa::Opcode;
using Role = ssa::Array::Role;

/// These leave out those that only streaming or a GPU's programs record.
constexpr int kArithmeticOpcodes = static_cast<int>(Opcode::interleave_lower);
constexpr int kOpcodes =
    kArithmeticOpcodes + static_cast<int>(Opcode::call) + 1 - static_cast<int>(Opcode::constant);

/// Most are of modest size. Others are special, or any bits at all.
template <class R>
R random_word(std::mt19937_64& random) {
  using Limits = std::numeric_limits<R>;
  constexpr std::array<R, 10> kSpecial = {0,
                                          0.5,
                                          1,
                                          2,
                                          2.5,
                                          Limits::denorm_min(),
                                          Limits::max(),
                                          Limits::infinity(),
                                          Limits::quiet_NaN(),
                                          Limits::signaling_NaN()};
  const std::uint64_t bits = random();
  R x = static_cast<R>(bits >> 11) * R{0x1p-50};
  if (bits % 8 < 2) x = kSpecial[random() % kSpecial.size()];
  if (bits % 8 == 2) std::memcpy(&x, &bits, sizeof x);
  return random() % 2 == 0 ? x : -x;
}

/// Records a random program, whose first four arrays are these constants.
template <class R>
class RandomProgram {
 public:
  static constexpr Index kEntries = 64;
  /// Arguments: words for each item, words that items share, and how many trips each item wants.
  static constexpr std::int32_t kOwn = 0, kShared = 1, kTrips = 2;
  /// A variable, which loops read and write at their offsets.
  static constexpr std::int32_t kMemory = 3;

  RandomProgram(std::mt19937_64& random, bool estimates_roots)
      : random_(random), builder_(dtype_of<R>, estimates_roots) {
    for (const auto array : {kOwn, kShared, kTrips})
      builder_[builder_.array(kEntries, Role::argument)].is_shared = array == kShared;
    builder_[builder_.array(kEntries, Role::variable)].is_shared = false;
    builder_[kMemory].is_result = true;
    for (Index e = 0; e < kEntries; ++e) builder_.store(kMemory, {e}, builder_.load(kOwn, {e}));
    scope_.words = {{builder_.load(kOwn, {}), true}};
    scope_.masks = {builder_.truth(false), builder_.truth(true)};
  }

  /// Of about `length` instructions, and then a loop of `longest`.
  ssa::Program record(Index length, Index longest) && {
    statements(length);
    if (longest > 0) loop(longest, 2);
    return std::move(builder_).finish();
  }

 private:
  struct Word {
    Id id;
    bool
        is_exact;  ///< even if it is NaN, whose bits arithmetic leaves to the order of its operands
  };
  struct Scope {
    std::vector<Word> words;
    std::vector<Id> masks;
    std::vector<ssa::Offset> trips;
    bool may_be_skipped = false;
  };
  static constexpr Index kMostTrips = 4, kDeepest = 4;

  Index below(Index bound) { return static_cast<Index>(random_() % bound); }
  bool one_in(Index n) { return below(n) == 0; }
  /// The reach decides how many values are alive at once.
  template <class T>
  T recent(const std::vector<T>& values) {
    return values.rbegin()[below(std::min(std::ssize(values), one_in(2) ? 4 : reach_))];
  }

  ssa::Offset entry() {
    constexpr Index kLongestStep = 2, kMargin = kDeepest * kLongestStep * (kMostTrips - 1);
    ssa::Offset at{kMargin + below(kEntries - 2 * kMargin)};
    for (const ssa::Offset trip : scope_.trips)
      at = builder_.advanced(at, trip, below(2 * kLongestStep + 1) - kLongestStep);
    return at;
  }

  /// Many are fresh, or nearly all would soon be NaN.
  Word word() {
    switch (below(12)) {
      case 0: return {builder_.number(random_word<R>(random_)), true};
      case 1: return {builder_.load(kShared, entry()), true};
      case 2: return {builder_.load(kMemory, entry()), false};
      case 3:
      case 4: return {builder_.load(kOwn, entry()), true};
      default: return recent(scope_.words);
    }
  }

  Id exact_word() {
    const auto [x, is_exact] = word();
    return is_exact ? x : builder_.compute(Opcode::select, builder_.is_nan(x), word_of_own(), x);
  }
  Id word_of_own() { return builder_.load(kOwn, {below(kEntries)}); }

  /// Makes it an operand of what follows, and often a result.
  void keep(Word x) {
    scope_.words.push_back(x);
    if (one_in(3) || scope_.may_be_skipped) return;
    const std::int32_t result =
        builder_.array(1, scope_.trips.empty() ? Role::temporary : Role::variable);
    builder_[result].is_result = true;
    builder_.store(result, {}, x.id);
  }

  void arithmetic(Opcode opcode) {
    using enum Opcode;
    if (opcode == inverse_root_estimate && !builder_.estimates_roots()) return;
    const bool is_shift = opcode == shift_left || opcode == shift_right;
    const bool is_unary = is_shift || opcode == sqrt || opcode == floor || opcode == rint ||
                          opcode == inverse_root_estimate || opcode == mask_not;
    const bool reads_bits = (opcode >= bit_and && opcode <= shift_right) || opcode == int_equal ||
                            opcode == int_greater;
    const int count = is_unary ? 1 : is_fused_product(opcode) || opcode == select ? 3 : 2;
    std::array<Id, 3> x = {kNone, kNone, kNone};
    for (int k = 0; k < count; ++k) {
      const bool is_mask = opcode >= mask_and || (opcode == select && k == 0);
      x[k] = is_mask ? recent(scope_.masks) : reads_bits ? exact_word() : word().id;
    }
    const Id y = builder_.compute(opcode, x[0], x[1], x[2], is_shift ? below(8 * sizeof(R)) : 0);
    if (kind_of(opcode) == ssa::Kind::word) return keep({y, reads_bits});
    scope_.masks.push_back(y);
    if (one_in(2)) arithmetic(select);
  }

  void loop(Index length, Index trips) {
    std::vector<Id> carried(below(5));
    for (Id& x : carried) x = word().id;
    const auto body = [&](ssa::Offset trip) {
      const Scope outside = scope_;
      scope_.trips.push_back(trip);
      for (const Id x : carried) keep({x, false});
      statements(length);
      for (Id& x : carried) x = one_in(4) ? recent(carried) : word().id;
      scope_ = outside;
    };
    if (one_in(3)) {
      carried.push_back(builder_.load(kTrips, {below(kEntries)}));
      builder_.repeat(trips, carried, [&] {
        const Id left = builder_.compute(Opcode::subtract, carried.back(), builder_.number(1));
        body({});
        carried.back() = left;
        // Anywhere else, the builder folds a mask's negation into its user.
        const Id is_done = builder_.compute(Opcode::less_equal, left, builder_.number(0));
        return builder_.compute(Opcode::mask_not, is_done);
      });
    } else if (one_in(3)) {
      const Id wanted = builder_.load(kTrips, {below(kEntries)});
      builder_.branch(builder_.compute(Opcode::less, builder_.number(below(kMostTrips)), wanted),
                      carried, [&] {
                        const bool outside = std::exchange(scope_.may_be_skipped, true);
                        body({});
                        scope_.may_be_skipped = outside;
                      });
    } else {
      builder_.for_each(trips, carried, body);
    }
    for (const Id x : carried) keep({x, false});
  }

  /// The test runs it as a copy.
  void call() {
    const std::int32_t input = builder_.array_of(std::array{word().id, word_of_own()});
    const std::int32_t result = builder_.array(1);
    builder_.call({{input}, {result}});
    keep({builder_.load(result, {}), false});
  }

  void statements(Index length) {
    for (const Index end = builder_.size() + length; builder_.size() < end;) {
      const Index depth = std::ssize(scope_.trips);
      if (one_in(10)) builder_.store(kMemory, entry(), word().id);
      if (one_in(60) && depth == 0) call();
      if (one_in(depth == 0 ? 40 : 15) && depth < kDeepest)
        loop(below(100), 2 + below(kMostTrips - 1));
      arithmetic(static_cast<Opcode>(below(kArithmeticOpcodes)));
    }
  }

  std::mt19937_64& random_;
  ssa::Builder builder_;
  Scope scope_;
  Index reach_ = Index{8} << below(6);
};

/// Fills the arguments that items share, or those that they do not, and runs that part of the
/// program. `run(k)` runs segment number k.
template <class R>
void run_part(const ssa::Program& program, bool shared, const Entries& tile, std::uint64_t seed,
              FunctionRef<void(std::size_t)> run) {
  std::mt19937_64 random(seed);
  const Index items = tile.bytes / Index{sizeof(R)};
  for (std::int32_t k = 0; k < std::ssize(program.arrays); ++k) {
    const ssa::Array& array = program.arrays[k];
    if (array.role != Role::argument || array.is_shared != shared || array.place < 0) continue;
    for (Index e = 0; e < array.size; ++e) {
      const std::span words(reinterpret_cast<R*>(tile[array.place + e]), items);
      for (R& x : words) x = k == RandomProgram<R>::kTrips ? 0 : random_word<R>(random);
      if (shared) std::ranges::fill(words, R{words[0]});
      // Just one item wants more trips, so that every lane must count.
      if (k == RandomProgram<R>::kTrips) words[random() % items] = random() % 6;
    }
  }
  const std::vector<ssa::Segment> segments = segments_of(program);
  for (std::size_t k = 0; k < segments.size(); ++k) {
    if (segments[k].is_shared != shared) continue;
    run(k);
    if (segments[k].call < 0) continue;
    const auto& [inputs, results] = program.calls[segments[k].call];
    std::memcpy(tile[program.arrays[results[0]].place], tile[program.arrays[inputs[0]].place],
                tile.bytes);
  }
}

class Codegen : public TargetTest {
 protected:
  static const TileKernels& kernels() {
    return *dynamic_cast<const TiledBackend&>(backend()).tile_kernels(dtype());
  }

  void compare(std::uint64_t seed, int interleaved, Index length, Index longest = 0) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    dtype() == DType::float64 ? compare<double>(seed, interleaved, length, longest)
                              : compare<float>(seed, interleaved, length, longest);
  }

  [[nodiscard]] Index opcodes_met() const { return std::ssize(opcodes_); }

 private:
  template <class R>
  void compare(std::uint64_t seed, int interleaved, Index length, Index longest) {
    std::mt19937_64 random(seed);
    const ssa::Program program =
        RandomProgram<R>(random, kernels().estimates_roots).record(length, longest);
    for (const ssa::Instruction& x : program.instructions) opcodes_.insert(x.opcode);

    const Index bytes = interleaved * kernels().vector_bytes;
    const Index gap = longest > 0 ? 0 : std::array{0, 0, 64, 4096, 70'016}[random() % 5];
    const cpu::Layout layout{bytes + gap, {{0, 0, 3}, {2, 7, 600}}};
    const auto emitter = cpu::make_emitter(backend().name(), dtype());
    ASSERT_NE(emitter, nullptr);
    const ssa::Program ordered = cpu::scheduled(program, interleaved, emitter->machine);
    const std::optional<cpu::MachineCode> generated = generate(ordered, layout, *emitter);
    if (!generated) GTEST_SKIP() << "this system denies executable memory";
    const cpu::MachineCode& code = *generated;

    const ssa::ValuePlaces values = place_values(program);
    const std::vector<ssa::Segment> segments = segments_of(program);
    std::vector<AlignedMemory> memory;
    const auto allocate = [&](Index size) {
      return static_cast<std::byte*>(memory.emplace_back(allocate_aligned(size + 1)).get());
    };
    const Entries found{allocate(ordered.entries * layout.stride), bytes, layout.stride};
    const Entries wanted{allocate(program.entries * bytes), bytes, bytes};
    const Entries scratch{allocate(values.count * bytes), bytes, bytes};
    std::byte* const frame = allocate(code.frame_bytes);
    const std::array<std::byte*, 3> operands = {frame, nullptr, found.first};

    // The second tile of items shows whether the first has spared what they share.
    for (const bool shared : {true, false, false}) {
      const std::uint64_t data = random();
      run_part<R>(ordered, shared, found, data, [&](std::size_t k) {
        code.segments[k](found.first, frame, static_cast<std::byte*>(code.constants.get()),
                         operands.data());
      });
      run_part<R>(program, shared, wanted, data, [&](std::size_t k) {
        kernels().interpret(program, segments[k], values.places.data(), wanted, scratch);
      });
      for (std::size_t k = 0; k < program.arrays.size(); ++k) {
        const ssa::Array& array = program.arrays[k];
        for (Index e = 0; e < array.size && array.is_result && !shared; ++e)
          ASSERT_TRUE(
              are_same<R>(found[ordered.arrays[k].place + e], wanted[array.place + e], bytes));
      }
    }
  }

  template <class R>
  static testing::AssertionResult are_same(const void* found, const void* wanted, Index bytes) {
    for (std::size_t lane = 0; lane < bytes / sizeof(R); ++lane) {
      const R x = static_cast<const R*>(found)[lane];
      const R y = static_cast<const R*>(wanted)[lane];
      if (std::isnan(x) ? !std::isnan(y) : x != y || std::signbit(x) != std::signbit(y))
        return testing::AssertionFailure() << "lane " << lane << " is " << x << ", not " << y;
    }
    return testing::AssertionSuccess();
  }

  std::set<Opcode> opcodes_;
};

TEST_P(Codegen, GivesTheInterpretersBits) {
  for (Index seed = 0; seed < platform().random_cases / 100 + 10 && !HasFailure(); ++seed)
    compare(seed, 1 + (seed + seed / 4) % 4, seed % 4 == 0 ? 200 : 1000);
  EXPECT_EQ(opcodes_met(), kOpcodes - (kernels().estimates_roots ? 0 : 1));
}

// Its body is longer than the megabyte that a conditional branch reaches on AArch64.
TEST_P(Codegen, BranchesFar) { compare(0, 4, 0, 100'000); }

/// Dense items are transposed by the generated code, and others by the tile's kernels.
template <class R>
void check_streaming(const Backend& backend, Index size, Index count) {
  constexpr R kUntouched = -1;
  std::vector<R> given(count * size), found(count * size + 8, kUntouched);
  std::iota(given.begin(), given.end(), R{0});
  const View inside = view(found, {count * size + 8}).restrided({count, size}, {size, 1}, 4);
  fuse({1}, [](const Item& x) {
    return x * sum(x);
  }).into({view(given, {count, size})}, {inside}, {}, {.backend = &backend});
  std::vector<R> wanted(4, kUntouched);
  for (auto item = given.begin(); item != given.end(); item += size) {
    for (Index e = 0; e < size; ++e) wanted.push_back(item[e] * std::reduce(item, item + size));
  }
  wanted.resize(found.size(), kUntouched);
  EXPECT_EQ(found, wanted) << count << " items of " << size;
}

TEST_P(Codegen, StreamsItemsOfAnySizeAndNothingBeyondThem) {
  for (Index size = 1; size <= 9; ++size) {
    for (const Index count : {2, 64, 301})
      (dtype() == DType::float64 ? check_streaming<double> : check_streaming<float>)(backend(),
                                                                                     size, count);
  }
}

INSTANTIATE_TEST_SUITE_P(, Codegen, testing::ValuesIn(targets_with_emitters()),
                         testing::PrintToStringParamName());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Codegen);

}  // namespace
}  // namespace lanewise::test
