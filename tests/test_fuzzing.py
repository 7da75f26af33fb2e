import subprocess
import sys

from data.exports import EXPORTS
from helpers import ROOT, needs


@needs("resource")
def test_each_parser_gives_a_result_or_a_diagnostic():
    command = [sys.executable, ROOT / "tests/fuzzing.py", "--rounds", "30"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count(": 30 inputs") == 11 + len(EXPORTS)
