"""All parts become one LLVM module, which is optimised once. numba would optimise each again in every caller."""

import gc
import operator
from collections.abc import Callable
from functools import cache, reduce
from types import FunctionType
from typing import Any, ClassVar

from llvmlite import binding
from numba.core import compiler, typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target

from steadywatch.detectors.compiled.memory import operation

# numba's other passes serve closures, parallel loops, array expressions and reference counts.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)
_NUMBERS = {int: types.int64, float: types.float64, bool: types.boolean}


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """An entry point and its parts. numba compiles one thing at a time, so there is one `current`."""

    current: ClassVar["_Library"]

    def __init__(self) -> None:
        super().__init__(cpu_target.target_context.codegen(), "loop")
        self.enable_object_caching()
        self.parts: dict[tuple[Any, ...], Any] = {}
        _Library.current = self

    def add_ir_module(self, module: Any) -> None:
        self._final_module.link_in(binding.parse_assembly(str(module)))

    def _optimize_final_module(self) -> None:
        for part in self.parts.values():
            self.get_function(part.fndesc.mangled_name).linkage = binding.Linkage.internal
        passes, builder = self._codegen._module_pass_manager(opt=2, loop_vectorize=False)  # more gains no speed
        passes.run(self._final_module, builder)


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        passes = PassManager("loop")
        for step in _PASSES:
            passes.add_pass(step)
        passes.finalize()
        return [passes]


class _EntryCompiler(_Compiler):
    def compile_extra(self, function: Any) -> Any:
        """numba tries dozens of templates for every operator, each time anew. Meanwhile, it remembers the answers."""
        self.state.library = _Library()
        resolve = types.Function.get_call_type
        known = cache(lambda called, context, kinds, named: resolve(called, context, kinds, dict(named)))
        types.Function.get_call_type = lambda it, context, kinds, named: known(
            it, context, (*kinds,), (*named.items(),)
        )
        collecting = gc.isenabled()
        gc.disable()  # the compiler keeps nearly all that it makes, so collecting only costs time
        try:
            return super().compile_extra(function)
        finally:
            del types.Function.get_call_type
            if collecting:
                gc.enable()


# Nothing allocates, so reference counting (`_nrt`) is left out: it would cost more than the mathematics.
OPTIONS = {
    "error_model": "numpy",
    "nogil": True,
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "pipeline_class": _EntryCompiler,
}


def _extreme(beats: Callable[[Any, Any], bool]) -> Callable[..., Any]:
    def extreme(*_numbers: Any) -> Any: ...

    def signature(*kinds: Any) -> Any:
        kind = types.float64 if types.float64 in kinds else types.int64
        return kind(*[kind] * len(kinds))

    @operation(extreme, signature)
    def _(context: Any, builder: Any, called: Any, numbers: Any) -> Any:
        compare = context.get_function(beats, types.boolean(*called.args[:2]))
        return reduce(lambda best, other: builder.select(compare(builder, (other, best)), other, best), numbers)

    return extreme


# numba makes a function of each of these, and calls it with a check for exceptions.
_BUILTINS = {"min": _extreme(operator.lt), "max": _extreme(operator.gt), "int": types.int64}


def declare_part(function: Any, inline: bool) -> None:
    """Let compiled code call the function. Numbers are converted as its annotations say, so one version serves all."""

    def build(kinds: tuple[Any, ...]) -> Any:
        library = _Library.current
        if (function, kinds) not in library.parts:
            flags = compiler.Flags()
            flags.error_model, flags.forceinline = "numpy", inline
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            source = FunctionType(function.__code__, function.__globals__ | _BUILTINS)
            contexts = cpu_target.typing_context, cpu_target.target_context
            returned = _NUMBERS.get(function.__annotations__["return"])
            library.parts[function, kinds] = compiler.compile_extra(
                *contexts, source, kinds, returned, flags, {}, library, _Compiler
            )
        return library.parts[function, kinds]

    def signature(*given: Any) -> Any:
        return build(tuple(map(_NUMBERS.get, function.__annotations__.values(), given))).signature

    @operation(function, signature)
    def _(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        return context.call_internal_no_propagate(builder, build(called.args).fndesc, called, arguments)[1]
