// The functions of lanewise/control.h in the forms that the tracer in Python needs.
#pragma once

#include "lanewise/control.h"

namespace lanewise {

/// `place` is where the user called it.
items::Items while_loop_at(const std::string& place, const items::ItemFunction& condition,
                           const items::ItemsFunction& body, const items::Items& carry,
                           Index max_steps);

/// The function's results, which are of floating point, and then the Jacobian of each with respect
/// to each argument.
std::pair<items::Items, items::Items> jacobians(const items::ItemsFunction& function,
                                                const items::Items& arguments);

}  // namespace lanewise
