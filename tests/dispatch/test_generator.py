"""tools/generate, run on a copy of the table."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# It sorts first, brings a new parameter name, and has the same formula as existing rows.
NEW_ROW = """
[aardvark]
doc = "An aardvark."
args = "Tensor self, Scalar aardvark_size"
promote = "to_float"
dtypes = ["float"]
gpu = "self"
grad.self = "grad"
"""


def generate(root):
    subprocess.run([sys.executable, root / "tools/generate"], check=True, capture_output=True)
    outputs = [
        path
        for name in ("include", "src", "python", "docs")
        for path in root.glob(f"{name}/**/*.*")
    ]
    return {path.relative_to(root).as_posix(): path.read_text().splitlines() for path in outputs}


@pytest.fixture(scope="module")
def before_and_after(tmp_path_factory):
    root = tmp_path_factory.mktemp("table")
    for folder in ("ops", "tools/generate"):
        shutil.copytree(ROOT / folder, root / folder)
    (root / "python").mkdir()
    shutil.copy(ROOT / "python/stub_template.pyi", root / "python")
    before = generate(root)
    family = root / "ops/activations.toml"
    family.write_text(family.read_text().replace("\n[", NEW_ROW + "\n[", 1))
    return before, generate(root)


def test_a_new_row_only_adds_lines(before_and_after):
    before, after = before_and_after
    assert before != after and before.keys() == after.keys()
    for name, lines in before.items():
        remaining = iter(after[name])
        lost = next((line for line in lines if line not in remaining), None)
        assert lost is None, name


def test_a_new_row_recompiles_only_its_own_family_of_kernels(before_and_after):
    before, after = before_and_after
    changed = {name for name in before if before[name] != after[name]}
    pending, included = list(ROOT.glob("src/cpu/**/kernels/*.c")), set()
    while pending:
        for header in re.findall(r'#include [<"](.+)[>"]', pending.pop().read_text()):
            for name in {f"src/{header}", f"include/{header}"} - included:
                if (ROOT / name).exists():
                    included.add(name)
                    pending.append(ROOT / name)
    assert [Path(name).name for name in changed & included] == ["activations.h"]
