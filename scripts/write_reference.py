"""Writes the reference page from the docstrings: python scripts/write_reference.py PAGE"""

import inspect
import re
import sys
from pathlib import Path
from typing import Any

import lanewise

#: The modules that define public names, in the page's order. Each one's docstring is its heading.
MODULES = [
    "_matmul",
    "_solve",
    "_lu",
    "_cholesky",
    "_det",
    "_eigen",
    "_schur",
    "_orthogonal",
    "_least_squares",
    "_expm",
    "_equations",
    "_fuse",
    "_loops",
    "_derivatives",
    "_solvers",
    "_switching",
    "_config",
    "_errors",
]

PREAMBLE = """\
# Reference

<!-- `make reference` writes this page from the docstrings. -->

Every public name of `lanewise`. `help(lw.solve)` and its like add an example.

- **Shapes** are those under the default flags. `...` is the batch, which [broadcasts][shapes].
- **Failure** is per matrix. It raises `LinAlgError` or, with `return_info=True`, gives that matrix
  a positive `info` and results of NaN: see [Accuracy and failure][failure].
- **Derivatives** go as far as [the framework](frameworks.md#what-each-supports) does.
  [Derivatives](derivatives.md) has their algebra.

[shapes]: python.md#shapes
[failure]: accuracy.md#failure-is-per-matrix"""


def signature(function: Any) -> str:
    """Without annotations, which nearly all say `Array`."""
    parameters = inspect.signature(function).parameters.values()
    bare = [x.replace(annotation=x.empty) for x in parameters if x.name != "self"]
    return str(inspect.Signature(bare)).replace("'", '"')


def paragraph(text: str) -> str:
    """One of a docstring's, as Markdown."""
    section = re.fullmatch(r"(\w+):\n(.*)", text, re.DOTALL)
    if not section:
        return text
    title, body = section[1], " ".join(section[2].split())
    if title in ("Args", "Attributes"):
        entries = re.sub(r"^    (\w+):", r"- `\1`:", section[2], flags=re.MULTILINE)
        return entries.replace("\n        ", "\n  ")
    is_formula = title == "Shapes" and "->" in body
    return f"**{title}:** " + (f"`{body}`" if is_formula else body)


def entry(name: str, member: Any) -> list[str]:
    prose = (inspect.getdoc(member) or "").partition("\n>>>")[0].strip().replace("``", "`")
    if not prose:
        raise ValueError(f"{name} has no docstring")
    parts = [f"### `{name}`"]
    if not inspect.isclass(member):
        parts.append(f"`{name}{signature(member)}`")
    parts += map(paragraph, prose.split("\n\n"))
    if inspect.isclass(member):
        for key, method in vars(member).items():
            if inspect.isfunction(method) and not key.startswith("_"):
                parts += entry(f"{name}.{key}", method)
    return parts


def page() -> str:
    parts, left = [PREAMBLE], {*lanewise.__all__, "Patch"}
    for module in (sys.modules[f"lanewise.{name}"] for name in MODULES):
        parts.append(f"## {str(module.__doc__).removesuffix('.')}")
        for name in filter(left.__contains__, vars(module)):
            # A class may claim `lanewise` as its module.
            home = vars(module)[name].__module__
            if home in (module.__name__, "lanewise") or home.startswith(f"{module.__name__}."):
                parts += entry(name, vars(module)[name])
                left.remove(name)
    if left:
        raise ValueError(f"MODULES lacks the home of {', '.join(sorted(left))}")
    # Shapes, failure and derivative take a line each, of one paragraph.
    return re.sub(r"\n\n(?=\*\*(Failure|Derivative))", r"\\\n", "\n\n".join(parts)) + "\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(page(), "utf-8")
