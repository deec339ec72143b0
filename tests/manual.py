"""The README and the pages under docs/, as things to run."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
_NUMBER = re.compile(r"[-+]?\d[\d,.]*(e-?\d+)?")


@dataclass(frozen=True)
class Page:
    path: Path
    text: str

    @classmethod
    def at(cls, name):
        return cls(ROOT / name, (ROOT / name).read_text(encoding="utf-8"))

    def __str__(self):
        return self.path.name

    @property
    def prose(self):
        return _BLOCK.sub("", self.text)

    def blocks(self, *languages):
        return [block for block in _BLOCK.findall(self.text) if block[0] in languages]

    def section(self, heading):
        (text,) = re.findall(rf"^## {heading}\n.*?(?=^## |\Z)", self.text, re.M | re.S)
        return Page(self.path, text)

    def without(self, heading):
        return Page(self.path, self.text.replace(self.section(heading).text, ""))

    def anchors(self):
        """As GitHub makes them."""
        headings = re.findall(r"^#+ (.*)", self.prose, re.M)
        return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}

    def links(self):
        """The file and the anchor of each link within the project."""
        prose = re.sub(r"`[^`\n]*`", "", self.prose)
        for path, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", prose):
            yield (self.path.parent / path).resolve() if path else self.path, anchor


PAGES = [Page.at(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]


def hivemix_lines(block):
    """The arguments of each `hivemix` command in a shell block, up to any pipe or redirection."""
    for line in re.findall(r"^ *hivemix (.*)", block.replace("\\\n", ""), re.M):
        words = shlex.split(re.sub(r" [|>] .*", "", line), comments=True)
        yield [word for word in words if word != "$conf"]  # which the tutorials may leave empty


def follow(page, folder, programs=Path(sys.executable).parent, **variables):
    """Paste a page's blocks into one shell, as if in a clone, and compare what it says they print.

    `variables` are those that its set-up would have given. Returns all that was printed.
    """
    (folder / "examples").symlink_to(ROOT / "examples")
    script = "".join(
        code if language == "sh" else f"python - <<'END'\n{code}END\n"
        for language, code in page.blocks("sh", "python")
    )
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | variables | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    printed = iter(_shapes(done.stdout))
    for _, shown in page.blocks("text"):
        for line in _shapes(shown):
            found = any(seen.endswith(line) for seen in printed)  # beeline leaves its prompt before
            assert found, f"{page} shows {line!r}, but this was printed:\n{done.stdout}"
    return done.stdout


def _shapes(text):
    """Its lines without their numbers, which vary with the machine."""
    return [" ".join(_NUMBER.sub("0", line).split()) for line in text.splitlines()]
