import ast
import io
import subprocess
import sys
import zipfile
from importlib.util import resolve_name

import pytest

from plugins.module_utils._launch import bundle


def test_it_runs_alone_and_is_the_same_each_time(tmp_path):
    app = tmp_path / "app.pyz"
    app.write_bytes(bundle.build("_launch.processes:new_token"))
    assert bundle.build("_launch.processes:new_token") == app.read_bytes()
    assert len(subprocess.run([sys.executable, "-IS", app], capture_output=True, text=True).stderr.strip()) == 16


def test_imports_inside_functions_are_followed_and_nothing_needs_ansible(tmp_path):
    app = tmp_path / "app.pyz"
    app.write_bytes(bundle.build("_validate.worker:main"))
    names = zipfile.ZipFile(app).namelist()
    assert {"azure_rdma/_validate/contained.py", "azure_rdma/_validate/diagnose.pyc"} <= set(names)
    script = "import azure_rdma._validate.engine, azure_rdma._validate.contained"
    subprocess.run([sys.executable, "-S", "-c", script], env={"PYTHONPATH": str(app)}, cwd="/", check=True)


@pytest.mark.parametrize("entry", ["_validate.worker:main", "_run.cli:main"])
def test_every_file_that_is_imported_is_in_it(entry):
    archive = zipfile.ZipFile(io.BytesIO(bundle.build(entry)))
    held = {name.removesuffix(".py").replace("/", ".") for name in archive.namelist() if name.endswith(".py")}
    for module in held:
        for node in ast.walk(ast.parse(archive.read(module.replace(".", "/") + ".py"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
                assert base in held or {f"{base}.{alias.name}" for alias in node.names} <= held


def test_a_rank_does_not_pay_for_the_launchers_imports(tmp_path):
    app = tmp_path / "app.pyz"
    app.write_bytes(bundle.build("_validate.worker:main"))
    script = "import sys, azure_rdma._validate.rank; assert not {'subprocess', 'socket', 'tempfile'} & set(sys.modules)"
    subprocess.run([sys.executable, "-S", "-c", script], env={"PYTHONPATH": str(app)}, cwd="/", check=True)


def test_an_unknown_entry_is_an_error():
    with pytest.raises(ModuleNotFoundError):
        bundle.build("_launch.nothing:main")
