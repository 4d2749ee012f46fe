"""pantile as an ONNX backend. The module itself serves as one, as does its class `Backend`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from pantile.api import compile
from pantile.errors import CompileError
from pantile.model import Model


class BackendRep(base.BackendRep):  # type: ignore[misc]
    def __init__(self, model: Model) -> None:
        self.model = model
        self._outputs = base.namedtupledict("Outputs", [port.name for port in model.outputs])

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """Takes a dict, a list in the model's order, or the only input."""
        if isinstance(inputs, Mapping):
            outputs = self.model.run(inputs)
        else:
            outputs = (
                self.model(*inputs) if isinstance(inputs, list | tuple) else self.model(inputs)
            )
            outputs = list(outputs) if isinstance(outputs, tuple) else [outputs]
        results: tuple[Any, ...] = self._outputs(*outputs)
        return results


class Backend(base.Backend):  # type: ignore[misc]
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **options: Any) -> BackendRep:
        """Takes the options of `pantile.compile`."""
        if not cls.supports_device(device):
            raise CompileError(f"the device must be CPU, got {device}")
        # ONNX's test runner hands its tolerances on to the backend.
        options = {name: value for name, value in options.items() if name not in ("atol", "rtol")}
        return BackendRep(compile(model, **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Sequence[Any] | Mapping[str, Any],
        device: str = "CPU",
        outputs_info: object = None,
        opset_version: int | None = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        """Compiles and runs one node. Its outputs' types are inferred."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        feeds = {name: np.asarray(value) for name, value in inputs.items()}
        helper = onnx.helper
        graph = helper.make_graph(
            [node],
            node.op_type,
            [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
                )
                for name, x in feeds.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opset = helper.make_opsetid(node.domain, opset_version or onnx.defs.onnx_opset_version())
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device, **options).run(
            feeds
        )


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
