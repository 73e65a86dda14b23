"""Joins the StableHLO writer to the PJRT client."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any

from numpy.typing import NDArray

import graphbuilder as gb
from graphbuilder import Node, Sharding, stablehlo
from graphbuilder.extend import (
    DTYPES,
    Backend,
    Device,
    Graph,
    Inspectable,
    Job,
    Op,
    Partition,
    Program,
    Timing,
    Value,
    options_of,
)
from graphbuilder.stablehlo import workarounds
from graphbuilder_xla import (
    chains,
    duration,
    empties,
    lapack,
    native,
    pages,
    pjrt,
    products,
    profiling,
    tuning,
)

#: Larger constants become hidden parameters, which keeps them out of the text and the compiler.
_INLINE_BYTES = 2**14


class XlaBackend(Backend):
    """Runs computations on one of XLA's platforms. Its handles are jax arrays.

    On the CPU, native kernels take the dearest ops. `kernels` turns them off or names their set of
    instructions, and `threads` says how many they use. Both are also options of `compile`.
    """

    name = "xla"
    ops = {**stablehlo.EMITTERS, "with_sharding": None}  # noqa: RUF012
    dtypes = DTYPES
    rules = stablehlo.RULES
    counts_compilations = True

    def __init__(
        self, platform: str | None = None, *, kernels: bool | str = True, threads: int | None = None
    ) -> None:
        self._client = pjrt.connect(platform)
        if plugin := pjrt.plugin_name(self._client):  # its platform may be another client's too
            self.name = f"xla:{plugin}"
        self.devices = tuple(
            Device(self, self._client.platform, device.id, device)
            for device in self._client.local_devices()
        )
        self._is_plain_cpu = self._client.platform == "cpu" and not plugin
        self._settings = {"kernels": kernels, "threads": threads}
        #: Those of a compilation that has no options about them, if there are any.
        self._usual_kernels = native.choose(kernels, threads) if self._is_plain_cpu else None
        self.wants_composites = self.compiles_quickly = self._usual_kernels is not None

    def describe(self) -> str:
        if kernels := self._usual_kernels:
            code = f"{kernels.instructions} kernels on {kernels.threads} thread(s)"
        elif self._is_plain_cpu:
            code = f"XLA's own code, with no kernels: {native.why_missing() or 'they are off'}"
        else:
            return super().describe()
        return f"{super().describe()}; {code}"

    def claim(self, op: Op, *operands: Node) -> bool | Node | Sequence[Node]:
        if not operands or self.devices[0].platform != "cpu":
            return False
        if op.primitive.name in native.OPS and (kernels := self._kernels(options_of(operands[0]))):
            answer = native.claim(kernels, op, operands)
            if answer is not False:
                return answer
        if op.primitive.name in lapack.CALLS and self._is_plain_cpu and op.shape.dtype.itemsize > 2:
            return lapack.CALLS[op.name](*operands, **op.attrs)
        return products.claims(op, *operands)

    def _kernels(self, options: Mapping[str, Any]) -> native.Kernels | None:
        if self._settings.keys().isdisjoint(options) or not self._is_plain_cpu:
            return self._usual_kernels
        return native.choose(*(options.get(name, own) for name, own in self._settings.items()))

    def options_for_threads(self, count: int) -> Mapping[str, Any]:
        """XLA's own code can use either one thread or all."""
        if not self._is_plain_cpu:
            return {}
        return {"threads": min(count, native.MOST_THREADS), "xla_cpu_multi_thread_eigen": count > 1}

    def bucket(self, size: int) -> int:
        """1, 2, 4, 8, 16, and then two steps for each doubling: 24, 32, 48, 64, 96."""
        power = 1 << (size - 1).bit_length()
        return power // 4 * 3 if 16 < size <= power // 4 * 3 else power

    def prepare(self, job: Job) -> Program:
        return empties.prepare_around(self, job, self._compiled)

    def _compiled(self, job: Job) -> Inspectable:
        on_cpu, graph = job.device.platform == "cpu", job.graph
        for shape in (*graph.parameter_shapes, *graph.output_shapes) if job.partition else ():
            if shape.dtype in (gb.int2, gb.uint2):  # XLA misplaces their shards, and overruns them
                raise gb.UnsupportedError(f"xla cannot take or give {shape} on a mesh; use astype")
        if kernels := self._kernels(job.options):
            graph = native.fuse(graph)
        overrides = {name: x for name, x in job.options.items() if name not in self._settings}
        # The rewrites flatten and slice matrices, which would hide their shardings.
        rewrite_products = overrides.pop("rewrite_products", job.partition is None)
        graph, options = tuning.for_cpu(graph, rewrite_products) if on_cpu else (graph, {})
        graph = chains.cut(graph)
        options = {**tuning.EXACT, **options, **overrides}
        if on_cpu:
            options = workarounds.cpu_options(graph, options)
        pairs = _aliases(graph, job.donated, job.partition)
        aliases = {i: f"tf.aliasing_output = {j} : i32" for i, j in pairs}
        graph, constants = _lift_constants(graph)
        shapes, client = graph.output_shapes, self._client
        if partition := job.partition:
            devices, whole = pjrt.mesh_devices(client, partition.mesh), Sharding(partition.mesh)
            hidden = [self.upload_sharded(constant, whole) for constant in constants]
            partition = partition._replace(parameters=partition.parameters + (whole,) * len(hidden))
            places = [pjrt.on_mesh(client, sharding, False) for sharding in partition.outputs]
        else:
            devices = (job.device.native,)
            hidden = [self.upload_fixed(constant, job.device) for constant in constants]
            places = [pjrt.on_device(job.device.native)] * len(shapes)
        text = stablehlo.emit(job.name, graph, aliases, partition)
        executable = pjrt.compile_text(client, text, devices, options, sharded=bool(partition))
        run = pjrt.runner(executable, shapes, places, long=duration.may_be_long(graph))
        local = sum(device.native in devices for device in self.devices)
        peak_bytes = local * pjrt.peak_bytes(executable) if on_cpu else 0
        if kernels:
            pages.keep_for_reuse(peak_bytes)
        call = (lambda arrays: run(arrays + hidden)) if hidden else run
        optimised = cache(partial(pjrt.optimised_text, executable))

        def timed(arrays: list[Any]) -> tuple[Sequence[Any], Iterable[Timing]]:
            results, events = pjrt.traced(call, arrays)
            return results, profiling.timings(optimised(), events)

        return Inspectable(call, peak_bytes, optimised, timed)

    def upload(self, array: NDArray[Any], device: Device) -> Any:
        return pjrt.put(array, device.native, copy=True)

    def upload_fixed(self, array: NDArray[Any], device: Device) -> Any:
        if pages.AVAILABLE and self._is_plain_cpu and array.nbytes >= pages.LEAST_BYTES:
            return self.share(pages.copy_of(array), device)
        return self.upload(array, device)

    def share(self, array: NDArray[Any], device: Device) -> Any:
        return pjrt.put(array, device.native, copy=False)

    def upload_sharded(self, array: NDArray[Any], sharding: Sharding) -> Any:
        return pjrt.put_sharded(array, pjrt.on_mesh(self._client, sharding, not array.size))

    def parts(self, handle: Any) -> list[tuple[Device, tuple[slice, ...], Any]]:
        ours = {device.native: device for device in self.devices}
        return [(ours[theirs], index, part) for theirs, index, part in pjrt.parts(handle)]

    read = staticmethod(pjrt.read)
    wait = staticmethod(pjrt.wait)


def _lift_constants(graph: Graph) -> tuple[Graph, list[NDArray[Any]]]:
    large = {
        op.results[0]: op.attrs["value"].to_numpy()
        for op in graph.ops
        if op.primitive.name == "constant" and op.shape.nbytes > _INLINE_BYTES
    }
    if not large:
        return graph, []
    ops = tuple(op for op in graph.ops if op.results[0] not in large)
    return Graph((*graph.parameters, *large), ops, graph.outputs), list(large.values())


def _aliases(
    graph: Graph, donated: frozenset[int], partition: Partition | None
) -> list[tuple[int, int]]:
    """Pairs donated parameters with outputs of their form; first with those that update them."""
    if not donated:
        return []

    def fits(i: int, j: int) -> bool:
        alike = partition is None or partition.parameters[i] == partition.outputs[j]
        return alike and graph.parameters[i].shape == graph.outputs[j].shape

    origin: dict[Value, Value] = {}
    for op in graph.ops:
        if op.name in ("dynamic_update_slice", "scatter", "with_sharding", "optimization_barrier"):
            origin[op.results[0]] = origin.get(op.operands[0], op.operands[0])
        elif op.name == "custom_call":
            for i, j in op.attrs["aliases"]:
                origin[op.results[j]] = origin.get(op.operands[i], op.operands[i])
    donors = {graph.parameters[i]: i for i in sorted(donated)}
    pairs, unpaired = [], []
    for j, output in enumerate(graph.outputs):
        updated = origin.get(output, output)
        if updated in donors and fits(donors[updated], j):
            pairs.append((donors.pop(updated), j))
        else:
            unpaired.append(j)
    for j in unpaired:
        donor = next((value for value, i in donors.items() if fits(i, j)), None)
        if donor is not None:
            pairs.append((donors.pop(donor), j))
    return pairs
