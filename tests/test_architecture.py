import ast
from collections import Counter
from pathlib import Path

import pytest
from importlinter.cli import lint_imports

ROOT = Path(__file__).parent.parent


def test_imports_point_one_way():
    assert lint_imports(config_filename=str(ROOT / "pyproject.toml"), no_cache=True) == 0


@pytest.mark.parametrize("target", ["rspn", "pomdp"])
def test_a_generated_module_defines_each_name_once(target):
    """It holds runtime modules side by side, where a repeated name would replace the earlier one."""
    names = Counter()
    for node in ast.parse((ROOT / "generated" / f"tiger_{target}.py").read_text(encoding="utf-8")).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names[node.name] += 1
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            stored = (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
            names.update({name.id for name in stored})
    assert [name for name, count in names.items() if count > 1] == []
