"""Map the source folders to the `unitrace` package. Everything else is in pyproject.toml."""

from setuptools import find_packages, setup

FOLDERS = {
    "unitrace": "app",
    "unitrace.adapters": "adapters",
    "unitrace.conformance": "conformance",
    "unitrace.core": "core",
    "unitrace.schema": "schema",
}

setup(
    package_dir=FOLDERS,
    packages=[*FOLDERS, *(f"{root}.{name}" for root, folder in FOLDERS.items() for name in find_packages(folder))],
)
