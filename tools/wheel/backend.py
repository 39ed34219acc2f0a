"""pip's build backend: scikit-build-core, and a shader compiler where the system has none."""

import os
import re
import shutil
import sys

from packaging import tags
from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403

Settings = dict[str, str | list[str]] | None

# compile_shader.py calls the glslang that is in this release, which has wheels for these systems.
SHADER_COMPILER = "slangpy==0.43.1"
ITS_PLATFORMS = {"manylinux_2_34_x86_64", "manylinux_2_34_aarch64", "macosx_26_0_arm64"}
ITS_LAST_PYTHON = (3, 14)


def _shader_compiler(settings: Settings) -> list[str]:
    """Where it cannot be had, CMake stops the build and says what to install."""
    options = [f"{name}={value}" for name, value in (settings or {}).items()]
    options += [os.environ.get(name, "") for name in ("CMAKE_ARGS", "SKBUILD_CMAKE_DEFINE")]
    is_off = re.search(r"WICK_VULKAN\S*=(OFF|0|FALSE|NO)\b", " ".join(options), re.IGNORECASE)
    has_wheel = sys.version_info[:2] <= ITS_LAST_PYTHON and ITS_PLATFORMS & {*tags.platform_tags()}
    return [SHADER_COMPILER] if has_wheel and not is_off and not shutil.which("glslc") else []


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:  # type: ignore[no-redef]
    return build.get_requires_for_build_wheel(config_settings) + _shader_compiler(config_settings)


def get_requires_for_build_editable(config_settings: Settings = None) -> list[str]:  # type: ignore[no-redef]
    return build.get_requires_for_build_editable(config_settings) + _shader_compiler(
        config_settings
    )
