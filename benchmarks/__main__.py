"""Time backpass beside its peers. With --write, replace the figures and the chart in docs/performance.md."""

import argparse
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from backpass.engine import threads
from backpass.engine.target import host
from benchmarks import peak, whole_programs
from benchmarks.cases import GROUPS
from benchmarks.harness import Case, race

DOCS = Path(__file__).parents[1] / "docs"
MARK = "<!-- figures: made by `make benchmark` -->"
LIBRARIES = ("scikit-learn", "torch", "jax", "onnxruntime", "catboost")
PROGRAMS = "Whole programs"


def duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def table_row(case: Case, ratios: dict[str, float]) -> str:
    limit = peak.operations_a_second(case.dtype) if case.operations else 0
    times = race(case)
    ours = times.pop("backpass")
    best = min(times, key=times.__getitem__)
    ratios[case.name] = times[best] / ours
    share = f", {case.operations / ours / limit:.0%} of peak" if limit else ""
    sklearn = f"{times['scikit-learn'] / ours:,.1f}" if "scikit-learn" in times else ""
    cells = (
        case.name,
        duration(ours) + share,
        f"{best}, {duration(times[best])}",
        f"**{ratios[case.name]:.1f}**",
        sklearn,
    )
    return f"| {' | '.join(cells)} |"


def figures(words: list[str], ratios: dict[str, dict[str, float]]) -> Iterator[str]:
    """Lines of Markdown, for the cases whose group and name have all the words."""
    limit = peak.operations_a_second("float32") / 1e9
    peers = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    yield f"{threads.allowed(None)} cores of {host().name}, with {8 * host().vector_bytes}-bit vectors"
    yield f"and a measured peak of {limit:.0f} GFLOP/s in float32. Peers: {peers}."
    for group, cases in GROUPS.items():
        if chosen := [case for case in cases if all(word in f"{group} {case.name}" for word in words)]:
            yield f"\n### {group}\n"
            yield "| Case | backpass | Fastest peer | Times as fast | Times scikit-learn |"
            yield "|---|---|---|--:|--:|"
            yield from (table_row(case, ratios.setdefault(group, {})) for case in chosen)
    if all(word in PROGRAMS for word in words):
        yield f"\n### {PROGRAMS}\n\n| Case | Result |\n|---|---|"
        for measure in whole_programs.commands, whole_programs.sharing, whole_programs.memory:
            yield from (f"| {name} | {result} |" for name, result in measure())


def draw(ratios: dict[str, dict[str, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 0.23 * sum(map(len, ratios.values())) + 1.4), layout="constrained")
    panels = figure.subplots(
        len(ratios), sharex=True, height_ratios=[len(group) for group in ratios.values()]
    )
    for axes, (title, group) in zip(panels, ratios.items(), strict=True):
        axes.bar_label(
            axes.barh(list(group), list(group.values()), color="#2b6cb0"), fmt="%.1f", padding=3, size=8
        )
        axes.axvline(1, color="#c05621", linewidth=1)
        axes.set_ylim(len(group) - 0.4, -0.6)
        axes.set_title(title, loc="left", size=10, weight="bold")
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel("times as fast as the fastest peer (the line is 1)")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose group and name have these")
    parser.add_argument("--write", action="store_true")
    arguments, ratios, lines = parser.parse_args(), {}, []
    if arguments.write and arguments.words:
        parser.error("--write needs all the cases")
    for line in figures(arguments.words, ratios):
        print(line, flush=True)
        lines.append(line)
    if arguments.write:
        before, _, after = (page := DOCS / "performance.md").read_text(encoding="utf-8").split(MARK)
        page.write_text("\n".join([before + MARK, *lines, "", MARK + after]), encoding="utf-8")
        draw(ratios, DOCS / "images" / "speed.png")


if __name__ == "__main__":
    main()
