"""Makes a model from ONNX's text syntax."""

import onnx.parser
from onnx import numpy_helper


def model(text, opset=18, extra="", **weights):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1, "com.microsoft" : 1]>'
    proto = onnx.parser.parse_model(f"{header} test {text} {extra}")
    proto.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return proto
