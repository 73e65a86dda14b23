"""Every call into jax. Some are private and change between releases, so they all stand here."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import cycle
from typing import Any

import jax
import jax.extend.backend
import numpy as np
from jax._src.sharding_impls import make_single_device_sharding
from jax._src.xla_bridge import backends_are_initialized
from jaxlib import xla_client

import graphbuilder as gb
from graphbuilder.extend import count_compilation
from graphbuilder_xla import process

_xla: Any = xla_client
_PartitionSpec: Any = jax.sharding.PartitionSpec
_RuntimeError: type[Exception] = jax.errors.JaxRuntimeError
_HANDLER_OPTIONS = (
    {"_skip_checks": True} if "_skip_checks" in _xla.array_result_handler.__doc__ else {}
)

#: Up to this size, copying an array costs less than waiting for an accelerator to take it.
_STAGED_BYTES = 2**14
#: The CPU runs a program on the calling thread if it has fewer flops, counting a loop's body once.
_INLINE_FLOPS = 1000
#: Less than half of the 32 calls that a device queues before the next one blocks, deaf to Ctrl-C.
_CALLS_PER_MARK = 14
#: Execution streams are named by thread ids, which stay below this.
_SPARE_STREAMS = 2**40
_MARK = """module @mark { func.func public @main() -> tensor<i32> {
  %0 = stablehlo.constant dense<0> : tensor<i32>
  func.return %0 : tensor<i32>
} }"""
#: A process has one profiler.
_PROFILING = threading.Lock()
#: The clients of plug-ins, by the paths of their libraries.
_PLUGINS: dict[str, Any] = {}


def connect(platform: str | None) -> Any:
    """The client of a platform, of a plug-in at a path, or of the best one present."""
    if backends_are_initialized() and process.lost_its_threads():
        process.mark_forked()  # by a parent that used jax, and not this backend
    if platform and os.sep in platform:
        return _plugin(os.path.realpath(platform))
    try:
        client = jax.extend.backend.get_backend(platform)
    except RuntimeError as error:
        raise gb.BackendError(f"XLA has no platform {platform!r} here: {error}") from None
    process.adopt(jax.extend.backend.backends().values())
    process.refuse_if_forked()
    return client


def _plugin(path: str) -> Any:
    """The one client of a plug-in's library. It is ours alone: jax's own backends do not change."""
    process.refuse_if_forked()
    if path not in _PLUGINS:
        name = path.encode(errors="surrogateescape").hex()  # XLA ignores the case of names
        try:
            if not _xla.pjrt_plugin_loaded(name):
                _xla.load_pjrt_plugin_dynamically(name, path)
            if not _xla.pjrt_plugin_initialized(name):
                _xla.initialize_pjrt_plugin(name)
            _PLUGINS[path] = _xla.make_c_api_client(name)
        except RuntimeError as error:
            raise gb.BackendError(f"cannot load the PJRT plug-in {path}: {error}") from None
        process.adopt([_PLUGINS[path]])
    return _PLUGINS[path]


def plugin_name(client: Any) -> str | None:
    """The name or path that a client was loaded by, unless its platform says which it is."""
    for path, known in _PLUGINS.items():
        if known is client:
            return path
    names = [name for name, known in jax.extend.backend.backends().items() if known is client]
    return None if {client.platform, "cuda", "rocm"}.intersection(names) else min(names)


def register_handler(target: str, handler: object) -> None:
    """Lets programs for the CPU call a handler of XLA's foreign function interface."""
    jax.ffi.register_ffi_target(target, handler, platform="cpu")


@cache
def lapack_target(routine: str, dtype: np.dtype[Any]) -> str:
    """The name of one of jaxlib's handlers. The first use loads scipy's LAPACK."""
    from jaxlib import lapack

    prepare: Callable[..., str] = lapack.prepare_lapack_call
    return prepare(f"{routine}_ffi", dtype)


def _failure(error: Exception) -> gb.GraphBuilderError:
    out_of_memory = "RESOURCE_EXHAUSTED" in str(error) or "Out of memory" in str(error)
    return (gb.OutOfMemoryError if out_of_memory else gb.BackendError)(f"XLA failed: {error}")


@lru_cache(maxsize=1024)
def _aval(dims: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    return jax.core.ShapedArray(dims, dtype)


@lru_cache(maxsize=1024)
def on_device(device: Any) -> Any:
    """jax's sharding for a value on one device."""
    return make_single_device_sharding(device)  # type: ignore[no-untyped-call]


@lru_cache(maxsize=64)
def mesh_devices(client: Any, mesh: gb.Mesh) -> tuple[Any, ...]:
    """The devices of a mesh, in its order: the first few of each process, equally many."""
    by_process: dict[int, list[Any]] = {}
    for device in client.devices():
        by_process.setdefault(device.process_index, []).append(device)
    each, left_over = divmod(mesh.size, len(by_process))
    if left_over:
        raise gb.ArgumentError(f"{mesh} cannot be spread evenly over {len(by_process)} processes")
    devices = tuple(device for _, own in sorted(by_process.items()) for device in own[:each])
    if len(devices) < mesh.size:
        flag = f"XLA_FLAGS=--xla_force_host_platform_device_count={each}"
        raise gb.ArgumentError(
            f"{mesh} needs {mesh.size} devices, but {client.platform} has {len(devices)}"
            + (f"; set {flag} before the backend loads" if client.platform == "cpu" else "")
        )
    return devices


@lru_cache(maxsize=1024)
def on_mesh(client: Any, sharding: gb.Sharding, empty: bool) -> Any:
    """jax's form of a sharding. XLA keeps an empty value whole."""
    names, sizes = zip(*sharding.mesh.axes, strict=True)
    grid = np.array(mesh_devices(client, sharding.mesh)).reshape(sizes)
    spec = [] if empty else [entry or None for entry in sharding.spec]
    return jax.sharding.NamedSharding(jax.sharding.Mesh(grid, names), _PartitionSpec(*spec))


def put(array: np.ndarray[Any, Any], device: Any, *, copy: bool) -> Any:
    """A device array with the data of `array`. 64-bit dtypes stay so, whatever jax's settings."""
    process.refuse_if_forked()
    aval, sharding = _aval(array.shape, array.dtype), on_device(device)
    # The caller may change its array at once, so a transfer reads a private one or is awaited.
    if staged := array.nbytes < _STAGED_BYTES and device.platform != "cpu":
        array, copy = array.copy(), False  # jaxlib keeps alive what it is not told to copy
    try:
        placed = _xla.batched_device_put(
            aval, sharding, [array], [device], True, force_copy=copy, enable_x64=True
        )
    except _RuntimeError as error:
        raise _failure(error) from None
    if not (staged or placed.is_ready()):
        wait(placed)
    return placed


def put_sharded(array: np.ndarray[Any, Any], sharding: Any) -> Any:
    """A copy of `array` of which each device of this process gets its part."""
    indices = sharding.addressable_devices_indices_map(array.shape)
    # One device at a time: in jax 0.10, a batched copy fails if only some parts are repeated.
    placed = [
        put(np.asarray(array[index], order="C"), device, copy=True)
        for device, index in indices.items()
    ]
    return jax.make_array_from_single_device_arrays(array.shape, sharding, placed)


def parts(handle: Any) -> list[tuple[Any, tuple[slice, ...], Any]]:
    """The device, index and array of each part that this process holds."""

    def bounded(index: tuple[slice, ...]) -> tuple[slice, ...]:
        return tuple(slice(*s.indices(n)[:2]) for s, n in zip(index, handle.shape, strict=True))

    return [(shard.device, bounded(shard.index), shard.data) for shard in handle.addressable_shards]


def read(handle: Any) -> np.ndarray[Any, Any]:
    """The whole value on the host."""
    wait(handle)
    if process.forked and handle.is_fully_addressable and not handle.is_fully_replicated:
        whole = np.empty(handle.shape, handle.dtype)  # jax would gather it on XLA's threads
        for _, index, part in parts(handle):
            whole[index] = part
        return whole
    try:
        return np.asarray(handle)
    except RuntimeError as error:
        if handle.is_fully_addressable:
            raise _failure(error) from None
        raise gb.UnsupportedError(
            "other processes hold parts of this buffer; read buffer.shards(), or gather it in "
            "every process with backend.buffer_from_host(buffer, gb.Sharding(mesh))"
        ) from None


def wait(handle: Any) -> None:
    """Returns once a value is ready. jaxlib looks for signals while it waits."""
    if process.forked and not (handle.platform() == "cpu" and handle.is_ready()):
        process.refuse_if_forked()
    try:
        handle.block_until_ready()
    except _RuntimeError as error:
        raise _failure(error) from None
    except BaseException:  # whatever a signal's handler raised
        process.abandon(lambda: handle.is_deleted() or handle.is_ready())
        raise


def compile_text(
    client: Any, text: str, devices: tuple[Any, ...], overrides: Mapping[str, Any], *, sharded: bool
) -> Any:
    """A loaded executable. The overrides hold for this compilation alone."""
    process.refuse_if_forked()
    options = _xla.CompileOptions()
    try:
        options.env_option_overrides = list(overrides.items())
    except TypeError:
        raise gb.ArgumentError(
            f"XLA's options map names to strings, bools or numbers, but these are {overrides!r}"
        ) from None
    options.device_assignment = _xla.DeviceAssignment.create(np.array([[d.id for d in devices]]))
    if sharded:
        options.num_partitions = len(devices)
        options.executable_build_options.use_spmd_partitioning = True
        options.executable_build_options.use_shardy_partitioner = True
    listed = _xla.DeviceList(devices)
    count_compilation()
    try:
        return process.interruptibly(lambda: client.compile_and_load(text, listed, options))
    except _RuntimeError as error:
        raise _failure(error) from None


def peak_bytes(executable: Any) -> int:
    """The memory that one call allocates on each device."""
    stats = executable.get_compiled_memory_stats()
    return int(stats.temp_size_in_bytes + stats.output_size_in_bytes - stats.alias_size_in_bytes)


def optimised_text(executable: Any) -> str:
    return "\n".join(module.to_string() for module in executable.hlo_modules())


def traced(
    run: Callable[[list[Any]], Sequence[Any]], arrays: list[Any]
) -> tuple[Sequence[Any], list[tuple[str, float, float]]]:
    """The results of a call, and the name, start and end of each instruction that ran."""
    from jax._src.lib import _profiler

    for array in arrays:
        wait(array)
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with _PROFILING:
        session = _profiler.ProfilerSession(options)
        try:
            for result in (results := run(arrays)):
                wait(result)
        finally:
            planes = session.stop_and_get_profile_data().planes
        # jaxlib 0.12 warns about a type of its own here, and aborts if warnings are errors.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            lines = [line for plane in planes for line in plane.lines]
            events = [(x, dict(x.stats)) for line in lines for x in line.events]
    # An instruction that goes on in other threads has a second event, for its end.
    ends = {stats.get("_c"): x.end_ns for x, stats in events if x.name.startswith("end: ")}
    return results, [
        (stats["hlo_op"], x.start_ns / 1e9, max(x.end_ns, ends.get(stats.get("_p", 0), 0)) / 1e9)
        for x, stats in events
        if "hlo_op" in stats
    ]


def runner(
    executable: Any, outputs: Sequence[gb.Shape], shardings: Sequence[Any], *, long: bool
) -> Callable[[list[Any]], Sequence[Any]]:
    """The function that calls an executable on device arrays. `long` says that it may take long."""
    execute, collect_garbage = executable.execute_sharded, _xla._xla.collect_garbage
    handlers = [
        _xla.array_result_handler(_aval(s.dims, s.dtype), sharding, True, **_HANDLER_OPTIONS)
        for s, sharding in zip(outputs, shardings, strict=True)
    ]
    pace = _pace(executable.client, tuple(executable.local_devices()))
    blocks, obstacles = long and _may_run_inline(executable), process.obstacles
    alone = len(shardings[0].device_set) == 1

    def run_with_care(arrays: list[Any]) -> Any:
        process.refuse_if_forked()
        if not (process.on_main_thread() and (process.is_obstructed() or blocks)):
            return execute(arrays)
        # A stream runs its calls in order. A new one gets past abandoned work, but peers need it.
        fresh = obstacles and alone
        stream = _SPARE_STREAMS + process.interrupts if fresh else threading.get_native_id()

        def call() -> Any:
            _xla._xla.set_execution_stream_id(stream)
            return execute(arrays)

        return process.interruptibly(call)

    def run(arrays: list[Any]) -> Sequence[Any]:
        collect_garbage()  # jaxlib queues what each call is done with, and frees it only when asked
        try:
            executed = run_with_care(arrays) if blocks or obstacles else execute(arrays)
            results: Sequence[Any] = executed.consume_with_handlers(handlers)
            if next(pace.turns) and not obstacles and not results[0].is_ready():
                pace.keep()
        except _RuntimeError as error:
            raise _failure(error) from None
        return results

    return run


def _may_run_inline(executable: Any) -> bool:
    """Whether a call may return only when it is done. Accelerators steer loops from the host."""
    client = executable.client
    if client.platform != "cpu" or plugin_name(client):
        return True
    queues = jax.config.read("jax_cpu_enable_async_dispatch")  # type: ignore[no-untyped-call]
    return not queues or executable.cost_analysis().get("flops", 0) < _INLINE_FLOPS


class _Pace(threading.local):
    """Keeps a thread from filling the queue of some devices, with a wait that Ctrl-C can end.

    A result may be donated or dropped, so the waits are for marks that are queued between calls.
    """

    def __init__(self, client: Any, devices: tuple[Any, ...]) -> None:
        self.turns = cycle([False] * (_CALLS_PER_MARK - 1) + [True])
        self._place = client, devices
        self._marks: list[Any] = []

    def keep(self) -> None:
        earlier = self._marks
        [self._marks] = _marker(*self._place)([]).disassemble_into_single_device_arrays()
        for mark in earlier:
            wait(mark)


_pace = cache(_Pace)


@cache
def _marker(client: Any, devices: tuple[Any, ...]) -> Any:
    return compile_text(client, _MARK, devices, {}, sharded=len(devices) > 1).execute_sharded
