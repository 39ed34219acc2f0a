"""wick's own declarations of Vulkan mean what Khronos's do."""

import re
import subprocess
from pathlib import Path

OURS = Path(__file__).parents[2] / "src/vulkan/api.h"
TEXT = re.sub(r"/\*.*?\*/|//[^\n]*", "", OURS.read_text(), flags=re.S)


def facts():
    """C expressions for every constant, size and offset."""
    yield from re.findall(r'\b(VK_[A-Z0-9_]+) [^"]', TEXT)
    for names in re.findall(r"typedef u?int\d+_t ([^;]*);", TEXT):
        yield from (f"sizeof({name.strip()})" for name in names.split(","))
    for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", TEXT, re.S):
        yield from (f"sizeof({name})", f"_Alignof({name})")
        for member in re.findall(r"(\w+)(?:\[\w+\])?[,;]", body):
            if not member.startswith("unused"):
                yield from (f"offsetof({name}, {member})", f"sizeof((({name} *)0)->{member})")


def printed(header, folder):
    lines = [f'printf("%s = %lld\\n", "{fact}", (long long){fact});' for fact in facts()]
    lines += [f"puts({name});" for name in re.findall(r'#define (\w+) "', TEXT)]
    # C lets a typedef be repeated only as the same type.
    prototypes = re.findall(r"typedef \w+ \(\*PFN_[^;]*;", TEXT)
    source = [f"#include {header}", "#include <stdio.h>", *prototypes, "int main() {", *lines, "}"]
    (folder / "facts.c").write_text("\n".join(source))
    subprocess.run(["cc", "-std=c11", "facts.c", "-o", "facts"], cwd=folder, check=True)
    return subprocess.check_output([folder / "facts"], text=True).splitlines()


def test_constants_layouts_and_prototypes(tmp_path):
    ours = printed(f'"{OURS}"', tmp_path)
    assert len(ours) > 500
    assert ours == printed("<vulkan/vulkan_core.h>", tmp_path)
