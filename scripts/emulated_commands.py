"""Print a compilation database with the GPU back end once, as the emulation compiles it.

clang-tidy can follow neither nvcc nor GCC's own flags. The core library is linted elsewhere.
"""

import json
import re
import sys
from pathlib import Path

entries = json.loads(
    Path(sys.argv[1]).read_text().replace(" --param=asan-stack=0 -fno-thread-jumps", "")
)
others = re.compile(
    r"/lanewise(_cuda|_hip|_amd_emulation|_emulated_amd_\w+|)\.dir/(?!\S*/none\.cc)"
)
json.dump([entry for entry in entries if not others.search(entry["command"])], sys.stdout)
