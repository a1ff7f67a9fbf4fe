import runpy

from support.example_files import EXAMPLES


def test_the_generated_examples_are_current():
    files = runpy.run_path(EXAMPLES / "regenerate.py")["generated_files"]()
    stale = [name for name in files if (EXAMPLES / name).read_text("utf-8") != files[name]]
    assert not stale, "Run: python examples/regenerate.py"
