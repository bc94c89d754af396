"""The pages about the packages do what they say, when they are followed from top to bottom."""

import os
import re
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(os.environ["REPOSITORY"])
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|//) (\S+\.\w+)\n")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "node_modules").symlink_to(Path("node_modules").resolve())
    return tmp_path


def run(command, folder):
    # In CI, pytest words a failure in another way than it does for a reader.
    environment = {name: value for name, value in os.environ.items() if name not in ("CI", "BUILD_NUMBER")}
    return subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("page", "commands"),
    [("../README.md", 2), ("tutorial.md", 3), ("adapters.md", 2), ("pytest.md", 4), ("node.md", 2)],
)
def test_each_command_prints_what_the_page_shows(folder, page, commands):
    outputs = []
    for language, text in BLOCK.findall((REPOSITORY / "docs" / page).read_text()):
        if name := FILE_NAME.match(text):
            (folder / name[1]).write_text(text)
        elif language == "sh" and "pip install" not in text:
            outputs.append(run(text, folder).stdout)
        elif language == "text":
            shown = ".*".join(re.escape(line) for line in text.splitlines() if line != "...")
            assert re.search(shown, outputs[-1], re.DOTALL), outputs[-1]
            assert re.search(r"\d (failed|error)|fail [1-9]", outputs[-1]) is None or "..." in text
    assert len(outputs) == commands


@pytest.mark.parametrize(
    ("package", "file", "runner"), [("python", "test_it.py", "pytest"), ("npm", "it.mjs", "node --test")]
)
def test_a_package_has_a_readme_whose_example_passes(folder, package, file, runner):
    ((_, example),) = BLOCK.findall((REPOSITORY / "packages" / package / "README.md").read_text())
    (folder / file).write_text(example)
    finished = run(f"{runner} {file}", folder)
    assert finished.returncode == 0, finished.stdout
