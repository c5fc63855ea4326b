"""`simcore info`."""


def info() -> None:
    """Show the CPU, the chosen kernel, the BLAS kernels and every strategy with its parameters."""
    import inspect

    import numba
    from llvmlite.binding import get_host_cpu_name
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text
    from threadpoolctl import threadpool_info

    from simcore.core import memory
    from simcore.kernels.isa import chosen
    from simcore.strategies import registry
    from simcore.workers import default_threads

    print(f"CPU: {get_host_cpu_name()}, {default_threads()} threads")
    print(f"Memory available: {memory.format_size(memory.available())}")
    print(f"Kernel: {chosen().name} (numba {numba.__version__})")
    for library in threadpool_info():
        if library["user_api"] == "blas":
            kernel = library.get("architecture", "default")
            print(f"BLAS: {library['internal_api']} {library['version']}, {kernel} kernel")

    table = Table("Strategy", "Exact", "Jobs", "Defaults", "What it is", box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    for name, kind in registry().items():
        strategy = kind()
        defaults = strategy.spec.partition(":")[2].replace(",", " ")
        summary = kind.missing() or (inspect.getdoc(kind) or "").partition("\n")[0]
        cells = name, "yes" if strategy.exact else "no", " ".join(kind.jobs), defaults, summary
        table.add_row(*map(Text, cells))
    print()
    Console().print(table)
