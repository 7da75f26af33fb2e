import pytest
from helpers import needs


def test_a_misspelt_module_fails_and_does_not_skip():
    with pytest.raises(ValueError, match="onnxruntim"):
        needs("ray", "onnxruntim")
