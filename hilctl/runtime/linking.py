"""Compiles a kernel that Python calls as one program, together with the kernels that it calls.

By itself numba optimises each function, makes machine code and a Python wrapper for it, and does all
that again inside each caller. Here a called kernel is only translated, to a `Part`, which halves the time.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target

OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


class Part(NamedTuple):
    """A kernel for one list of argument types, in a form that can be pickled."""

    signature: Any
    description: Any
    modules: dict[str, bytes]
    """LLVM bitcode: its own and that of all that it calls, by symbol, callers first."""

    def register(self) -> None:
        """Let the kernels that are being compiled call it."""
        context = cpu_target.target_context
        library = _Library(context.codegen(), self.description.qualname)
        library.modules = self.modules
        context.insert_user_function(self.description, self.description, [library])


def translate(function: Callable[..., Any], kinds: tuple[Any, ...], symbol: str) -> Part:
    """`symbol` must tell it from every other part. numba's names hold numbers that vary between processes."""
    flags, context = compiler.Flags(), cpu_target.target_context
    cpu_target.options.parse_as_flags(flags, OPTIONS | {"nopython": True, "no_cpython_wrapper": True})
    flags.no_compile = True
    library = _Library(context.codegen(), function.__qualname__)
    done = compiler.compile_extra(
        cpu_target.typing_context, context, function, kinds, None, flags, {}, library
    )
    description, module = done.fndesc, library._final_module
    module.get_function(description.mangled_name).name = description.mangled_name = symbol
    description.typemap = description.calltypes = None
    return Part(done.signature, description, {symbol: module.as_bitcode()} | library.modules)


class Program(compiler.Compiler):  # type: ignore[misc]
    """numba's own pipeline, ending in one optimisation of the whole."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """Gathers what a function calls, and links it only if the function is to be run."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.modules: dict[str, bytes] = {}

    def add_linking_library(self, library: Any) -> None:
        called = library.modules if isinstance(library, _Library) else _bitcode(library)
        for symbol, bitcode in called.items():
            self.modules.pop(symbol, None)  # the linker drops one of numba's own unless it has seen a call
            self.modules[symbol] = bitcode

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        module = self._final_module
        own = {function.name for function in module.functions if not function.is_declaration}
        for bitcode in self.modules.values():
            module.link_in(llvm.parse_bitcode(bitcode))
        for function in module.functions:
            if not function.is_declaration and function.name not in own:
                function.linkage = llvm.Linkage.internal  # so that it is dropped once it is inlined
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        # Loops over seven joints gain little from these, and compiling would take far longer.
        tuning.loop_unrolling = tuning.loop_interleaving = tuning.loop_vectorization = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(module, builder)


@cache
def _bitcode(library: Any) -> dict[str, bytes]:
    """Of one of numba's own functions, such as `max`."""
    bitcode = library._get_module_for_linking().as_bitcode()
    return {hashlib.sha256(bitcode).hexdigest(): bitcode}
