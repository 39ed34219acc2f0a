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
# What the pages about programs take as given.
ABOUT_PROGRAMS = ("README.md", "programs.md")
IN_PYTORCH = """import collections, torch
Output = collections.namedtuple("Output", "last_hidden_state")
class Encoder(torch.nn.Embedding):
    def forward(self, input_ids, attention_mask):
        return Output(super().forward(input_ids) * attention_mask[..., None])
torch.utils._pytree._register_namedtuple(Output, serialized_type_name="Output")
model, ids, mask = Encoder(4, 8), torch.ones(2, 3).long(), torch.ones(2, 3).long()
inputs = {"input_ids": ids, "attention_mask": mask}
"""
IN_WICK = """import math
ids, mask = wick.ones(2, 3).long(), wick.ones(2, 3).long()
wick.save(ids, "ids.npy"), wick.save(mask, "mask.npy")
wick.save({"mask": mask}, "batch.safetensors")
"""
IN_C = "wk_tensor *ids = wk_ones(c, WK_LIST(2, 3), WK_DTYPE(WK_INT64)), *mask = ids;\n"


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
    is_about_programs = page.name in ABOUT_PROGRAMS
    python = "import wick\n" + IN_WICK * is_about_programs
    for language, code in re.findall(
        r"^```(c|python|sh)\n(.*?)^```", page.read_text(), re.M | re.S
    ):
        if is_about_programs and "torch.export." in code:
            run(sys.executable, "-c", IN_PYTORCH + code)
        elif language == "python":
            python += code
            run(*launcher, sys.executable, "-c", python)
        elif language == "c" and code.startswith("WK_INLINE"):  # of the library's own source
            assert any(code in path.read_text() for path in ROOT.glob("src/cpu/*/kernels/*.c"))
        elif language == "c":
            (tmp_path / "main.c").write_text(whole_program(IN_C * is_about_programs + code))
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
