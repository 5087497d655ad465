"""The packages, built as a release builds them: a wheel from a source archive."""

import shutil
import subprocess
import sys
import zipfile

from tests.deploy.watching import ROOT

FOLDERS = ("cli", "models", "offline", "streamer")


def build(kind, source, into):
    command = [sys.executable, "-m", "hatchling", "build", "--target", kind, "--directory", into]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    (package,) = into.iterdir()
    return package


def test_the_wheel_holds_every_file_of_the_product(tmp_path):
    shutil.unpack_archive(build("sdist", ROOT, tmp_path / "sdist"), tmp_path / "source")
    (source,) = (tmp_path / "source").iterdir()
    with zipfile.ZipFile(build("wheel", source, tmp_path / "wheel")) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.is_file()]
    assert packed == {
        f"touchline/{f.relative_to(ROOT)}" for f in files if "__pycache__" not in f.parts
    }
