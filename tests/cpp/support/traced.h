// A program from a function of items, with no arguments to infer its ports from.
#pragma once

#include <algorithm>

#include "fuse/recording.h"
#include "program/program.h"

namespace lanewise::test {

template <class Body>
Program traced(DType real, const std::vector<Port>& ports, const Body& body) {
  Recording recording("traced", real);
  std::vector<Item> arguments;
  arguments.reserve(ports.size());
  for (const Port& port : ports) arguments.push_back(recording.argument("x", port));
  const std::vector<Item> results = body(arguments);
  std::vector<DType> dtypes(results.size());
  std::ranges::transform(results, dtypes.begin(), &Item::dtype);
  return Program(recording.finish(results, dtypes));
}

}  // namespace lanewise::test
