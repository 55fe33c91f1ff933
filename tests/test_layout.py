"""The tree is as docs/developing.md says."""

import ast
import re
from collections import Counter
from importlib.util import resolve_name

from running import ROOT

SOURCES = sorted((ROOT / "src/bagvox").rglob("*.py"))


def imported(source, package):
    """The parts of bagvox that some code in this package imports, in any form."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("bagvox.")} - {"__version__"}


def test_every_form_of_import_is_seen():
    source = "import bagvox.a.x\nfrom bagvox import b\nfrom bagvox.c import x\ndef f():\n from ..d import x"
    assert imported(source, "bagvox.io") == {"a", "b", "c", "d"}


def test_imports_run_one_way():
    layout = (ROOT / "docs/developing.md").read_text().partition("## Layout")[2].partition("##")[0]
    rows = re.findall(r"^\| (`.*?) \|", layout, re.MULTILINE)
    depth = {package: number for number, row in enumerate(rows) for package in re.findall(r"`(\w+)`", row)}
    for path in SOURCES:
        parts = path.relative_to(ROOT / "src").with_suffix("").parts
        for other in imported(path.read_text(), ".".join(parts[:-1])):
            assert parts[1] == "__main__" or depth[other] >= depth[parts[1]], f"{path} imports {other}"


def test_no_module_or_class_has_the_name_of_another():
    names = [path.stem for path in SOURCES if not path.stem.startswith("__")]
    names += [name for path in SOURCES for name in re.findall(r"^class (\w+)", path.read_text(), re.MULTILINE)]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_links_in_the_docs_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / (file or page.name)).read_text(errors="replace")  # it may be a picture
            headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            assert not anchor or anchor in [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings]
