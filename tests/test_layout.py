import ast

import pytest

import pipeline
from tests.support import ROOT


@pytest.mark.parametrize(("package", "forbidden"), [("embeddings", "zsl"), ("zsl", "embeddings")])
def test_the_libraries_import_neither_each_other_nor_the_pipeline(package, forbidden):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
            elif isinstance(node, ast.Import):
                imported.update(alias.name.partition(".")[0] for alias in node.names)
    assert package in imported
    assert not imported & {forbidden, "pipeline"}


def test_the_public_api_is_documented():
    page = (ROOT / "docs/python.md").read_text("utf-8")
    assert all(f"pipeline.{name}(" in page for name in pipeline.__all__)
