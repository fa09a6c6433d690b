"""The tools' tests share the option --only and the fixture write_file with the other host tests."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT))
os.environ["KM_CACHE"] = str(ROOT / "build/tools")
pytest_plugins = ["tests_qemu.conftest"]


@pytest.fixture(scope="session")
def sample_trace(tmp_path_factory):
    from commands import record_sample_app  # after ROOT is on the path

    return record_sample_app(tmp_path_factory.mktemp("sample_app"))
