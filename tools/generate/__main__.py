"""Writes the glue for the operator table in ops/.

python3 tools/generate            rewrite the generated files
python3 tools/generate --check    exit 1 if any is out of date
"""

import argparse
import sys
from pathlib import Path

import aten
import c_api
import cpu_kernels
import derivatives
import descriptors
import python_glue
import reference
from table import TableError, read_table

import cuda
import gpu
import vulkan

ROOT = Path(__file__).resolve().parents[2]
GENERATED_ONLY = ("include/wick/ops/*", "src/**/generated/*", "python/ext/generated/*")


def generate() -> dict[Path, str]:
    table = read_table(ROOT / "ops")
    stub_template = (ROOT / "python/stub_template.pyi").read_text()
    files = (
        aten.files(table)
        | c_api.files(table)
        | derivatives.files(table)
        | descriptors.files(table)
        | gpu.files(table)
        | cuda.files(table)
        | vulkan.files(table)
        | cpu_kernels.files(table)
        | python_glue.files(table, stub_template)
        | reference.files(table)
    )
    return {ROOT / name: text for name, text in files.items()}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    try:
        files = generate()
    except TableError as error:
        print(error, file=sys.stderr)
        return 1

    stale = [path for path, text in files.items() if not path.exists() or path.read_text() != text]
    stale += [path for folder in GENERATED_ONLY for path in ROOT.glob(folder) if path not in files]
    for path in stale:
        if check:
            print(f"{path.relative_to(ROOT)} is out of date: run `make generate`", file=sys.stderr)
        elif path in files:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(files[path])
        else:
            path.unlink()
    return int(check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
