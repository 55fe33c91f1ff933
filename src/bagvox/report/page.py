"""report.html: one file, with its plots inside."""

import base64
from pathlib import Path

import jinja2

from bagvox.report.tables import Figure, Results, difference_table, protocol_lines, summary_table


def render(results: Results, exp: Path) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bagvox.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["figure"] = lambda cell: isinstance(cell, Figure)
    environment.filters["embedded"] = lambda stem: base64.b64encode((exp / f"{stem}.png").read_bytes()).decode()
    systems = list(results["verification"])
    return environment.get_template("report.html").render(
        results=results,
        tables=[summary_table(results, systems), difference_table(results, systems)],
        protocol=protocol_lines(results["protocol"]) if systems else [],
    )
