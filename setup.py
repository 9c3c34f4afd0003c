"""Builds the Cython kernels on all cores. MPIMINE_CHECKED=1 adds bounds checks and ASan."""

import os
import platform
import shutil
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.modified import newer_group

CHECKED = os.environ.get("MPIMINE_CHECKED") == "1"
BUILD = Path("build/checked" if CHECKED else "build/ordinary")
CORES = min(os.cpu_count() or 1, 8)  # a login node has many, and many users
HEADERS = sorted(Path("src").rglob("*.h"))
SHARED = "mpimine._native._cython"  # Cython's memoryview code, compiled once for all kernels
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}

SANITIZER = ["-fsanitize=address", "-fno-omit-frame-pointer"] if CHECKED else []
FLAGS = [
    *(["-Og", "-g1"] if CHECKED else ["-O3", "-g0"]),
    "-ffp-contract=off",  # a fused multiply-add would round a distance differently by processor
    "-Wno-sign-compare",
    "-Wno-psabi",  # no vector crosses a call: all such are inlined
    *(["-mpopcnt"] if platform.machine() == "x86_64" else []),  # as NumPy's own wheels require
    *SANITIZER,
]


class BuildChanged(build_ext):
    """Keeps each compiled kernel, since pip would compile all of them for every install."""

    def initialize_options(self) -> None:
        super().initialize_options()
        self.parallel = CORES  # an editable install resets an option that `setup` gives

    def build_extension(self, ext: Extension) -> None:
        kept = BUILD / "compiled" / self.get_ext_filename(ext.name)
        target = Path(self.get_ext_fullpath(ext.name))
        if self.force or newer_group([*ext.sources, *ext.depends, __file__], kept, "newer"):
            target.unlink(missing_ok=True)
            super().build_extension(ext)
            copy(target, kept)
        else:
            copy(kept, target)


def copy(source: Path, target: Path) -> None:
    """Copy a file, making the folders that it needs."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def extension(name: str, *sources: str) -> Extension:
    """A module to compile."""
    return Extension(
        name,
        list(sources),
        include_dirs=sorted({str(header.parent) for header in HEADERS}),
        depends=[str(header) for header in HEADERS],
        extra_compile_args=FLAGS,
        extra_link_args=SANITIZER,
    )


if __name__ == "__main__":  # and not in Cython's worker processes
    kernels = [
        extension(".".join(path.with_suffix("").parts[1:]), str(path))
        for path in sorted(Path("src").rglob("*.pyx"))
    ]
    setup(
        ext_modules=cythonize(
            [extension(SHARED), *kernels],
            shared_utility_qualified_name=SHARED,
            compiler_directives=DIRECTIVES,
            include_path=["src"],
            build_dir=str(BUILD),
            nthreads=CORES,
        ),
        cmdclass={"build_ext": BuildChanged},
    )
