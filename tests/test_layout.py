"""The tree is as docs/developing.md says."""

import ast
import graphlib
import re
from importlib.util import resolve_name

from running import ROOT

SOURCES = {
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((ROOT / "src/bagvox").rglob("*.py"))
}


def imported(source, package):
    """The modules of bagvox that some code in this package imports, in any form and at any place."""
    modules = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                submodule = f"{module}.{alias.name}"
                modules.add(submodule if submodule in SOURCES else module)
    return {module for module in modules if module.startswith("bagvox.")}


def imports_of(module):
    path = SOURCES[module]
    return imported(path.read_text(), module if path.name == "__init__.py" else module.rpartition(".")[0])


def test_every_form_of_import_is_seen():
    source = "import bagvox.a.x\nfrom bagvox import files\nfrom bagvox.c import x\ndef f():\n from ..d import x"
    assert imported(source, "bagvox.audio") == {"bagvox.a.x", "bagvox.files", "bagvox.c", "bagvox.d"}


def test_imports_run_one_way():
    layout = (ROOT / "docs/developing.md").read_text().partition("## Layout")[2].partition("##")[0]
    rows = re.findall(r"^\| (`.*?) \|", layout, re.MULTILINE)
    depth = {package: number for number, row in enumerate(rows) for package in re.findall(r"`(\w+)`", row)}
    upward = []
    for module in SOURCES.keys() - {"bagvox", "bagvox.__main__"}:
        ours = module.split(".")[1]
        for other in imports_of(module):
            theirs = other.split(".")[1]
            if theirs != ours and depth[theirs] <= depth[ours]:
                upward.append(f"{module} imports {other}")
    assert sorted(upward) == []


def test_no_modules_import_each_other():
    graphlib.TopologicalSorter({module: imports_of(module) for module in SOURCES}).prepare()


def test_a_line_has_one_statement_and_real_nouns():
    """No `a, b = x, y`, and no variable that is called `each` or `own`."""
    faults = []
    for path in (*SOURCES.values(), *ROOT.glob("local/*.py"), *ROOT.glob("benchmarks/*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            is_assignment = isinstance(node, ast.Assign)
            is_packed = is_assignment and isinstance(node.targets[0], ast.Tuple) and isinstance(node.value, ast.Tuple)
            name = getattr(node, "id", None) or getattr(node, "arg", None)
            if is_packed or name in ("each", "own"):
                faults.append(f"{path.relative_to(ROOT)}:{node.lineno}")
    assert sorted(set(faults)) == []


def test_links_in_the_docs_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / (file or page.name)).read_text(errors="replace")  # it may be a picture
            headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            assert not anchor or anchor in [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings]
