"""The tree is as docs/developing.md says."""

import re

from support import ROOT


def test_imports_run_one_way():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/developing.md").read_text(), re.MULTILINE)
    depth = {package: number for number, row in enumerate(rows) for package in re.findall(r"`(\w+)`", row)}
    for path in (ROOT / "src/bagvox").rglob("*.py"):
        own = path.relative_to(ROOT / "src/bagvox").parts[0].removesuffix(".py")
        for other in re.findall(r"from bagvox\.(\w+)", path.read_text()):
            assert own == "__main__" or depth[other] >= depth[own], f"{path} imports {other}"


def test_links_in_the_docs_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            headings = re.findall(r"^#+ (.*)", (page.parent / (file or page.name)).read_text(), re.MULTILINE)
            assert not anchor or anchor in [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings]
