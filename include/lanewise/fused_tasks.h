// The backward tasks, such as `SolveVjpTask`, are in tasks.h.
#pragma once

#include "lanewise/tasks.h"  // IWYU pragma: export
