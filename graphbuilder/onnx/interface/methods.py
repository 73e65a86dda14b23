"""The methods of a session that only ONNX Runtime's programs need."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from graphbuilder.core.arguments import as_dict, check_callable
from graphbuilder.core.errors import GraphBuilderError
from graphbuilder.onnx.interface.binding import IOBinding, run_bound
from graphbuilder.onnx.interface.options import RunOptions, check_run_options
from graphbuilder.onnx.interface.process import PROVIDER
from graphbuilder.onnx.interface.values import OrtValue, on_host


class SessionInterface(ABC):
    @abstractmethod
    def run_buffers(
        self, output_names: Sequence[str] | None, feeds: Mapping[str, Any]
    ) -> list[Any]:
        """The outputs, on their device."""

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """`run`, with the outputs left on the device as values that can be fed again."""
        check_run_options(run_options)
        return list(map(OrtValue, self.run_buffers(output_names, input_dict_ort_values)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """`run` on another thread, which then calls `callback(outputs, user_data, error)`."""
        check_callable(callback, "the callback")
        feeds = as_dict(input_feed, "input_feed")

        def work() -> None:
            try:
                check_run_options(run_options)
                outputs, problem = list(map(on_host, self.run_buffers(output_names, feeds))), ""
            except GraphBuilderError as error:
                outputs, problem = [], str(error)
            callback(outputs, user_data, problem)

        threading.Thread(target=work, name="graphbuilder-onnx").start()

    def io_binding(self) -> IOBinding:
        """A binding with no inputs or outputs yet."""
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """Runs on the bound inputs, for the bound outputs."""
        run_bound(iobinding, partial(self.run_with_ort_values, run_options=run_options))

    def get_providers(self) -> list[str]:
        """Always the CPU's alone, as feeds and outputs are in the host's memory."""
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The one provider has none."""
        return {PROVIDER: {}}

    def set_providers(self, providers: object = None, provider_options: object = None) -> None:  # noqa: B027
        """Accepted with no effect: the backend decides where the model runs."""

    def enable_fallback(self) -> None:  # noqa: B027
        """Accepted with no effect: there is no other provider."""

    def disable_fallback(self) -> None:  # noqa: B027
        """Accepted with no effect: there is no other provider."""

    def end_profiling(self) -> str:
        """No profile is written, so there is no file to name."""
        return ""
