"""Builds Dunlin and puts its installed tree in the wheel, from where pip unpacks it over the environment's prefix."""

import platform
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def files_in(tree: Path) -> list[Path]:
    return [path for path in tree.rglob("*") if path.is_file()]


def replace_links(tree: Path) -> None:
    """A wheel holds no links: a command becomes a script, and a name for the linker becomes a linker script."""
    for link in filter(Path.is_symlink, files_in(tree)):
        target = link.readlink()
        link.unlink()
        if link.parent.name == "bin":
            link.write_text(f'#!/bin/sh\nself=$(readlink -f "$0")\nexec "${{self%/*}}/{target}" {link.name} "$@"\n')
            link.chmod(0o755)
        elif link.suffix == ".so":
            link.write_text(f"INPUT({target})\n")


def platform_tag(tree: Path) -> str:
    """Names the oldest glibc that has every symbol which the programs and libraries use."""
    binaries = [contents for contents in map(Path.read_bytes, files_in(tree)) if contents.startswith(b"\x7fELF")]
    minor = max(int(found) for binary in binaries for found in re.findall(rb"\0GLIBC_2\.(\d+)", binary))
    return f"manylinux_2_{minor}_{platform.machine()}"


class WheelHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        tree = Path(self.scratch.name)
        install = ["cargo", "run", "--release", "--locked", "--", "install", "--prefix", str(tree)]
        subprocess.run(install, cwd=self.root, check=True)
        replace_links(tree)
        build_data["tag"] = f"py3-none-{platform_tag(tree)}"
        build_data["pure_python"] = False
        for path in files_in(tree):
            if path.parent == tree / "bin":
                build_data["shared_scripts"][str(path)] = path.name
            else:
                build_data["shared_data"][str(path)] = str(path.relative_to(tree))

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
