#include "lower/sums.h"

#include "ir/entries.h"

namespace lanewise {
namespace {

using ssa::Id;
using ssa::kZero;
using ssa::Offset;
using ssa::Opcode;

Offset plus(Offset x, Index more) { return {x.constant + more, x.variable}; }

}  // namespace

Entry times(ssa::Builder& builder, Entry x, Entry y) {
  const auto product = [&](Id a, Id b) { return builder.compute(Opcode::multiply, a, b); };
  return {builder.compute(Opcode::subtract, product(x.re, y.re), product(x.im, y.im)),
          builder.compute(Opcode::add, product(x.re, y.im), product(x.im, y.re))};
}

/// A long sum is a tree of runs, so its error grows with the logarithm of its length.
void Sums::sum_along(Offset first, Index length, bool unrolls, Totals totals,
                     FunctionRef<void(Offset, Totals)> add_term) {
  constexpr Index kRun = 16;
  if (length <= kRun) {
    for (Index k = 0; k < length; ++k) add_term(plus(first, k), totals);
    return;
  }
  Index run = kRun;
  while (run * kRun < length) run *= kRun;
  const auto add_run = [&](Offset start, Index count) {
    std::vector<Id> own(totals.size(), kZero);
    sum_along(start, count, unrolls, own, add_term);
    for (std::size_t i = 0; i < own.size(); ++i)
      totals[i] = builder_.compute(Opcode::add, totals[i], own[i]);
  };
  const Index looped = unrolls ? 0 : length / run;
  builder_.for_each(looped, totals,
                    [&](Offset trip) { add_run(builder_.advanced(first, trip, run), run); });
  for (Index k = looped * run; k < length; k += run)
    add_run(plus(first, k), std::min(run, length - k));
}

void Sums::sum_over(const Extents& summed, Position at, bool unrolls, Totals totals,
                    FunctionRef<void(const Position&, Totals)> add_term, int axis) {
  if (axis == kMaxItemRank) return add_term(at, totals);
  const auto add_slice = [&](Offset k, Totals own) {
    at[axis] = k;
    sum_over(summed, at, unrolls, own, add_term, axis + 1);
  };
  Index inner = 1;
  for (int later = axis + 1; later < kMaxItemRank; ++later) inner *= summed[later];
  if (summed[axis] == 1) return add_slice(at[axis], totals);
  if (inner <= 4) return sum_along({}, summed[axis], unrolls, totals, add_slice);
  const auto add_subtotal = [&](Offset k) {
    std::vector<Id> own(totals.size(), kZero);
    add_slice(k, own);
    for (std::size_t i = 0; i < own.size(); ++i)
      totals[i] = builder_.compute(Opcode::add, totals[i], own[i]);
  };
  if (!unrolls) return builder_.for_each(summed[axis], totals, add_subtotal);
  for (Index k = 0; k < summed[axis]; ++k) add_subtotal({k});
}

Entry Sums::sum(const Value& x, const Extents& kept, const Position& at) {
  Extents summed = x.shape();
  for (int axis = 0; axis < kMaxItemRank; ++axis) {
    if (kept[axis] != 1) summed[axis] = 1;
  }
  const Step* const made = values_.deferred(x);
  const bool fuses = made != nullptr && made->operation == &primitives::multiply &&
                     x == x.plain() && !is_complex(x.dtype());
  std::array<Id, 2> totals{kZero, kZero};
  sum_over(summed, at, values_.is_unrolled(x), std::span(totals).first(values_.words_in(x.dtype())),
           [&](const Position& term, Totals own) {
             if (fuses) {
               const Id a = values_.entry(made->inputs[0], term).re;
               return void(own[0] = builder_.compute(
                               Opcode::fma, a, values_.entry(made->inputs[1], term).re, own[0]));
             }
             const auto [re, im] = values_.entry(x, term);
             own[0] = builder_.compute(Opcode::add, own[0], re);
             if (own.size() == 2) own[1] = builder_.compute(Opcode::add, own[1], im);
           });
  return {totals[0], totals[1]};
}

Id Sums::magnitude(const Value& x) {
  Id total = kZero;
  sum_over(x.shape(), {}, values_.is_unrolled(x), {&total, 1}, [&](const Position& at, Totals own) {
    const auto [re, im] = values_.entry(x, at);
    for (const Id part : {re, im})
      own[0] = builder_.compute(Opcode::add, own[0], builder_.abs(part));
  });
  return total;
}

bool Sums::is_skipped(Id factor) const {
  return factor == kZero || (skips_zeros_ && builder_.number_of(factor) == 0.0);
}

/// Whether so few terms are left that the code should have each. If so, this doubts for the
/// skipped.
bool Sums::unrolls_product(const Value& a, const Value& b, bool needs_half) {
  // Beyond this, decoding the instructions would take longer than running them.
  constexpr Index kMostTerms = 512;
  const Index depth = a.cols();
  if (std::max({a.size(), b.size(), a.rows() * b.cols()}) > kMostUnrolled) return false;
  const std::array factors{values_.entries(a.transposed()), values_.entries(b)};  // by k
  const std::array lengths{a.rows(), b.cols()};
  Index terms = 0;
  std::vector<Id> met;
  for (Index k = 0; k < depth; ++k) {
    std::array<Index, 2> counts{};
    for (const int own : {0, 1}) {
      bool has_constant_zero = false;
      for (const auto [re, im] : std::span(factors[own]).subspan(k * lengths[own], lengths[own])) {
        for (const Id word : {re, im}) {
          counts[own] += is_skipped(word) ? 0 : 1;
          has_constant_zero = has_constant_zero || (word != kZero && is_skipped(word));
        }
      }
      const Index others = has_constant_zero ? lengths[1 - own] : 0;
      for (const auto [re, im] : std::span(factors[1 - own]).subspan(k * others, others))
        met.insert(met.end(), {re, im});
    }
    terms += counts[0] * counts[1];
  }
  if (terms > (needs_half ? 2 : 1) * kMostTerms) return false;
  builder_.doubt_unless_finite(met);
  return true;
}

void Sums::lower_product(const Step& step, bool is_half_read) {
  const Value a = step.inputs[0];
  const Value b = step.inputs[1];
  const Value c = step.results[0];
  const bool unrolls = unrolls_product(a, b, is_half_read || a == b.transposed());
  const int words = values_.words_in(c.dtype());
  const Alpha alpha = step.get<Alpha>();
  const Entry scale{builder_.number(alpha.real()),
                    alpha.imag() == 0 ? kZero : builder_.number(alpha.imag())};
  // A block's sums, a row of b and one entry of a fill 16 registers.
  const Index width = std::clamp<Index>(c.cols(), 1, c.rows() < 4 ? 8 / words : 4 - words);
  const Index height = std::min<Index>(8, (words == 1 ? 12 : 4) / width);
  std::vector<Entry> table(unrolls ? c.size() : 0);
  const std::int32_t array = unrolls ? -1 : values_.new_array(c.type());

  // A sum of skipped terms is the constant 0, since kZero would hide a NaN that it later meets.
  const Id zero = builder_.number(0);
  const auto add_term = [&](Id& total, Opcode opcode, Id x, Id y) {
    if (x == kZero || y == kZero) return;
    if (unrolls && (is_skipped(x) || is_skipped(y)))
      return void(total = total == kZero ? zero : total);
    total = builder_.compute(opcode, x, y, total == zero ? kZero : total);
  };
  const auto multiply_block = [&](Offset top, Index rows, Offset left, Index cols) {
    std::vector<Id> totals(rows * cols * words, kZero);
    sum_along({}, a.cols(), unrolls, totals, [&](Offset k, Totals own) {
      for (Index e = 0; e < rows * cols; ++e) {
        const Entry x = values_.entry(a, {{{}, {}, plus(top, e / cols), k}});
        const Entry y = values_.entry(b, {{{}, {}, k, plus(left, e % cols)}});
        add_term(own[e * words], Opcode::fma, x.re, y.re);
        if (words == 1) continue;
        add_term(own[e * words], Opcode::fnma, x.im, y.im);
        add_term(own[e * words + 1], Opcode::fma, x.re, y.im);
        add_term(own[e * words + 1], Opcode::fma, x.im, y.re);
      }
    });
    for (Index e = 0; e < rows * cols; ++e) {
      const Entry found =
          times(builder_, {totals[e * words], words == 2 ? totals[e * words + 1] : kZero}, scale);
      const Offset entry = builder_.advanced(plus(left, e % cols), plus(top, e / cols), c.cols());
      unrolls ? void(table[entry.constant] = found) : values_.store(array, c.dtype(), entry, found);
    }
  };
  const auto multiply_all = [&] {
    values_.for_blocks(c.rows(), height, unrolls, [&](Offset top, Index rows) {
      values_.for_blocks(c.cols(), width, unrolls,
                         [&](Offset left, Index cols) { multiply_block(top, rows, left, cols); });
    });
  };
  multiply_all();
  if (builder_.guards()) {
    std::vector<Id> found = words_in_table(table, words);
    builder_.resolve_doubts(found, [&] {
      skips_zeros_ = false;
      multiply_all();
      skips_zeros_ = true;
      std::ranges::copy(words_in_table(table, words), found.begin());
    });
    table = table_of_words(found, words);
  }
  unrolls ? values_.set_table(c, std::move(table)) : values_.set_array(c, array);
}

void Sums::sweep(const Step& step) {
  const Value a = step.inputs[0];
  const Index n = a.rows();
  std::vector<Id> totals(n * (n + 1) / 2, kZero), column(n);
  sum_along({}, a.cols(), false, totals, [&](Offset k, Totals own) {
    for (Index i = 0, e = 0; i < n; ++i) {
      column[i] = values_.entry(a, {{{}, {}, {i}, k}}).re;
      for (Index j = 0; j <= i; ++j, ++e)
        own[e] = builder_.compute(Opcode::fma, column[i], column[j], own[e]);
    }
  });
  const Id alpha = builder_.number(step.get<Alpha>().real());
  std::vector<Entry> table(n * n);
  for (Index i = 0, e = 0; i < n; ++i) {
    for (Index j = 0; j <= i; ++j, ++e)
      table[i * n + j] = table[j * n + i] = {builder_.compute(Opcode::multiply, totals[e], alpha)};
  }
  values_.set_table(step.results[0], std::move(table));
}

}  // namespace lanewise
