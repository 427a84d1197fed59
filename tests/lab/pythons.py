"""Find other Pythons than the one that runs the tests."""

import functools
import glob
import os
import shutil
import subprocess
import sys
from pathlib import Path


@functools.cache
def find(version):
    """The real path of Python `version`, such as "3.9", or None."""
    pyenv = os.path.expanduser(os.environ.get("PYENV_ROOT", "~/.pyenv"))
    places = [*glob.glob(f"{pyenv}/versions/{version}.*/bin/python"), shutil.which(f"python{version}"), _own(version)]
    for place in filter(None, places):
        if os.path.exists(place):
            asked = subprocess.run([place, "-c", "import sys; print(sys.executable)"], capture_output=True, text=True)
            if asked.returncode == 0:
                return Path(asked.stdout.strip()).resolve()
    return None


def obtain(version):
    """As `find`, but install it beside the tests' own environment if micromamba or uv can."""
    prefix = _own(version).parents[1]
    if not find(version) and shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"python={version}"])
    elif not find(version) and shutil.which("uv"):
        subprocess.run(["uv", "venv", "--python", version, prefix])
    find.cache_clear()
    return find(version)


def _own(version):
    return Path(sys.prefix, f"python-{version}/bin/python")


def newest():
    """The newest Python that is installed here."""
    return next(filter(None, (find(f"3.{minor}") for minor in range(20, 9, -1))))
