"""The code in the manual runs, each page's in order, and its links lead somewhere."""

import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
C_FRAME = """#include <stdio.h>
#include <wick/wick.h>
{functions}
int main(void) {{
    wk_ctx *c = wk_ctx_new(NULL);
    {{
{statements}
    }}
    puts(wk_message(c));
    return wk_status(c);
}}
"""


def whole_program(code):
    if "int main(" in code:
        return code
    functions = re.compile(r"^static .*?^}\n", re.M | re.S)
    statements = functions.sub("", code).replace("wk_ctx *c = wk_ctx_new(NULL);", "")
    statements = statements.replace("wk_ctx_free(c);", "")  # the frame looks at its status
    return C_FRAME.format(functions="".join(functions.findall(code)), statements=statements)


@PAGES
def test_snippets(page, run, build, tmp_path):
    launcher = [ROOT / "tests/cuda/emulate"] if page.name == "cuda.md" else []
    python = "import wick\n"
    for language, code in re.findall(
        r"^```(c|python|sh)\n(.*?)^```", page.read_text(), re.M | re.S
    ):
        if language == "python":
            python += code
            run(*launcher, sys.executable, "-c", python)
        elif language == "c" and code.startswith("WK_INLINE"):  # of the library's own source
            assert any(code in path.read_text() for path in ROOT.glob("src/cpu/*/kernels/*.c"))
        elif language == "c":
            (tmp_path / "main.c").write_text(whole_program(code))
            flags = ["-std=c11", "-Wall", "-Werror", "-Wno-unused-variable", f"-I{ROOT}/include"]
            run("cc", *flags, "main.c", f"-L{build}", "-lwick", "-lm")
            run(*launcher, "./a.out", LD_LIBRARY_PATH=build)
        elif code.startswith("wick "):  # others install, or fetch a model, and have their own tests
            run(*launcher, "sh", "-ec", code)


@PAGES
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
