"""ONNX models that once crashed the importer under `./dev fuzz`. Each is now a plain error."""

import onnx
import pytest

from harness import pantile

FINDINGS = {
    "an input that is too large once it is widened": (
        """m (uint8[2, 4] a, uint8[1099511627775] z, float s, uint8 k) => (uint8[] y) {
          y = QLinearMatMul(a, s, z, z, s, k, s, k)
        }""",
        "'z' has more than the limit of 137438953472 elements",
    ),
}


@pytest.mark.parametrize(("graph", "message"), FINDINGS.values(), ids=FINDINGS)
def test_is_refused(graph, message, tmp_path):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 23]> {graph}')
    onnx.save(model, tmp_path / "m.onnx")
    result = pantile("compile", tmp_path / "m.onnx", "--emit", "nn")
    assert result.returncode == 1, result.stderr
    assert message in result.stderr
