"""Turn a build's `ptxas -v` output into a table of registers, spills and occupancy."""

import collections
import re
import subprocess
import sys

from tabulate import tabulate

ENTRY = re.compile(
    r"Compiling entry function '(\w+)' for '(\w+)'.*?"
    r"(\d+) bytes stack frame.*?Used (\d+) registers",
    re.DOTALL,
)
TEAMS = {"Lanes": "lanes", "BlockTeam": "block", "BlockTier": "block"}


def occupancy(registers: int) -> float:
    """The share of 64 warps that registers allow, on sm_80 and sm_90 alike.

    Each quarter of a multiprocessor has 16,384, and gives them to a thread in eights.
    """
    return min(1.0, 16384 // (32 * -(-registers // 8) * 8) / 16)


def kind_of(name: str) -> str:
    """The kernel, less its type and size."""
    words = re.findall(r"[A-Z]\w+", name.partition("(lanewise")[0])
    family = next((word for word in words if word not in ("OnChip", "AtSite")), name)
    ways = [way for word, way in TEAMS.items() if word in words]
    return f"{family.removesuffix('Family')}, {ways[0]}" if ways else "all others"


def span(values: list[int]) -> str:
    return f"{min(values)}-{max(values)}"


def main() -> None:
    entries = ENTRY.findall(sys.stdin.read())
    mangled = [entry[0] for entry in entries]
    names = subprocess.check_output(["c++filt", *mangled], text=True, input="").splitlines()
    registers: dict[str, dict[str, list[int]]] = collections.defaultdict(dict)
    stacks: collections.Counter[str] = collections.Counter()
    for name, (_, architecture, stack, used) in zip(names, entries, strict=True):
        registers[kind_of(name)].setdefault(architecture, []).append(int(used))
        stacks[kind_of(name)] += int(stack)  # which holds any spills
    rows = []
    for kind, each in sorted(registers.items()):
        row: dict[str, object] = {"kernels": kind}
        for architecture, counts in sorted(each.items()):
            row[f"{architecture} registers"] = span(counts)
            row[f"{architecture} occupancy, %"] = span([round(100 * occupancy(n)) for n in counts])
        rows.append(row | {"bytes of stack": stacks[kind]})
    print(tabulate(rows, headers="keys", tablefmt="github"))


if __name__ == "__main__":
    main()
