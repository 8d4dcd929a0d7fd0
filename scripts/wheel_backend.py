"""Maturin as the build backend. By default it gives a wheel from pip a plain `linux` tag, which indexes reject."""

import os

from maturin import *  # type: ignore[import-not-found]

os.environ.setdefault("MATURIN_PEP517_ARGS", "--compatibility pypi")
