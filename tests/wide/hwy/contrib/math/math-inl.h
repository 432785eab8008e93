// Of Highway's elementary functions the kernels use only Log, which hwy/highway.h has.
#pragma once

#include "hwy/highway.h"
