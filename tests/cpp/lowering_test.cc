// What lowering leaves out. The suites and the Python tests check what it computes.
#include <gmock/gmock.h>

#include <numeric>

#include "autodiff/differentiate.h"
#include "ir/entries.h"
#include "lower/lower.h"
#include "program/executable.h"

namespace lanewise::test {
namespace {

using ssa::Opcode;
constexpr DType kReal = DType::float64;

ssa::Program lowered(std::initializer_list<Extents> shapes,
                     FunctionRef<Value(const Values&)> function,
                     std::vector<OperandLayout> layouts = {}) {
  const auto graph = std::make_shared<Graph>(kReal);
  for (const Extents& shape : shapes) graph->add_argument({kReal, shape});
  graph->outputs.push_back(function(graph->arguments));
  graph->eliminate_dead_steps();
  layouts.resize(shapes.size() + 1);
  return lower(graph, {layouts}).program;
}

/// Of those that run for each item.
Index count(const ssa::Program& program, std::initializer_list<Opcode> opcodes) {
  return std::ranges::count_if(
      std::span(program.instructions).subspan(program.shared),
      [&](const ssa::Instruction& x) { return std::ranges::count(opcodes, x.opcode) > 0; });
}

Index products(const ssa::Program& program) {
  return count(program, {Opcode::multiply, Opcode::fma, Opcode::fnma, Opcode::fms});
}

TEST(Lowering, AConstantsZerosAndOnesCostNoProducts) {
  const ssa::Program program = lowered({{3, 1}}, [](const Values& x) {
    return literal(*x[0].graph, {kReal, {3, 3}}, {1, 0, 0.5, 0, 1, 0, 0, 0, -1}) * x[0];
  });
  EXPECT_EQ(products(program), 2);  // by 0.5, and the check that all three are finite
}

TEST(Lowering, AGramMatrixIsComputedByHalf) {
  EXPECT_EQ(products(lowered({{5, 4}}, [](const Values& x) { return x[0].transposed() * x[0]; })),
            5 * 10);
}

TEST(Lowering, EntriesThatNothingReadsAreDropped) {
  const auto corner = [](const Values& x) { return window(x[0] * x[1], {}); };
  EXPECT_EQ(products(lowered({{4, 4}, {4, 4}}, corner)), 4);
}

TEST(Lowering, WhatItemsShareRunsOnce) {
  for (const Index n : {3, 1000}) {
    const auto weighted = [](const Values& x) {
      return multiply(x[0], broadcast(sum(map(EntryFunction::sqrt, x[1]), 1, 1), x[0].shape()));
    };
    EXPECT_GT(count(lowered({{1, n}, {1, n}}, weighted), {Opcode::sqrt}), 0);
    EXPECT_EQ(
        count(lowered({{1, n}, {1, n}}, weighted, {OperandLayout::strided, OperandLayout::shared}),
              {Opcode::sqrt}),
        0);
  }
}

TEST(Lowering, CodeDoesNotGrowWithALongAxis) {
  const auto size_at = [](Index n) {
    return lowered({{n, 3}},
                   [&](const Values& x) {
                     std::vector<double> samples(3 * n);
                     std::iota(samples.begin(), samples.end(), 0);
                     const Value y =
                         map(EntryFunction::exp,
                             multiply(x[0], literal(*x[0].graph, x[0].type(), samples)));
                     return y.transposed() * y;
                   })
        .instructions.size();
  };
  EXPECT_EQ(size_at(512), size_at(4096));
}

TEST(Lowering, TheGradientOfManyIndexingsTakesNoPassForEach) {
  const auto loops_at = [](Index n) {
    Graph graph(kReal);
    const Value x = graph.add_argument({kReal, {1, n}});
    Value total;
    for (Index e = 0; e < n; ++e) total = total + multiply(window(x, {e}), window(x, {e}));
    graph.outputs.push_back(total);
    graph.eliminate_dead_steps();
    const auto gradient =
        specialise(*differentiate(graph, {.mode = Mode::vjp, .moving = {true}, .seeded = {true}}));
    return count(lower(gradient, {std::vector(3, OperandLayout::strided)}).program, {Opcode::loop});
  };
  EXPECT_EQ(loops_at(700), loops_at(1400));
}

}  // namespace
}  // namespace lanewise::test
