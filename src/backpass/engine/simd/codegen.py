"""From LLVM text to machine code, and from machine code to addresses that can be called."""

from collections.abc import Iterable, Mapping
from typing import Any

import llvmlite.binding as llvm

from backpass.engine.target import Processor, host

C_LIBRARY = ("memset", "memcpy", "memmove")


def _machine(processor: Processor) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(processor.triple)
    relocation = "static" if processor.is_x86 else "pic" if processor.triple.startswith("ppc") else "default"
    return target.create_target_machine(processor.name, processor.features, opt=3, reloc=relocation, jit=True)


def _optimised(texts: Iterable[str], exports: Mapping[str, str], machine: Any) -> Any:
    context = llvm.create_context()
    module = llvm.parse_assembly("", context)
    for text in texts:
        module.link_in(llvm.parse_assembly(text, context))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for value in [*module.functions, *module.global_variables]:
        if value.name in exports:
            value.name = exports[value.name]
        elif not value.is_declaration:
            value.linkage = "internal"
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False  # done by hand
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    needed = [
        f.name for f in module.functions if f.is_declaration and not f.name.startswith(("llvm.", *C_LIBRARY))
    ]
    if needed:
        raise RuntimeError(f"compiled code must stand alone, but it calls {needed}")
    return module


def machine_code(texts: Iterable[str], exports: Mapping[str, str], processor: Processor) -> bytes:
    """One object file from LLVM modules. `exports` maps the functions to keep to their new names."""
    machine = _machine(processor)
    return machine.emit_object(_optimised(texts, exports, machine))


def assembly(texts: Iterable[str], exports: Mapping[str, str], processor: Processor) -> str:
    """The same code as `machine_code` makes, for reading."""
    machine = _machine(processor)
    return machine.emit_assembly(_optimised(texts, exports, machine))


def load(code: bytes, names: Iterable[str]) -> list[int]:
    """The addresses of functions in an object file. It stays loaded to the end, as a thread may be in it."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine(host()))
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    addresses = [engine.get_function_address(name) for name in names]
    engine.detach()
    return addresses
