import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from backpass.explain.exercise import exercise
from backpass.explain.explanation import explain


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_pdflatex_compiles_every_kind_of_step_within_the_margins(varied_spec, deep_spec, tmp_path):
    explanations = [
        explain(exercise(), notation="theta", derive=True),
        explain(deep_spec, notation="index", derive=True),
        explain(deep_spec, notation="theta", blank=True),
        explain(deep_spec, symbolic=True, weight="W1[2,3]"),
        *(
            explain(varied_spec(seed, 12, 9), notation=["layer", "theta", "index"][seed % 3], digits=2 + seed)
            for seed in range(9)
        ),
    ]
    parts = [re.split(r"\\(?:begin|end)\{document\}", explanation.latex()) for explanation in explanations]
    bodies = "\n\\clearpage\n".join(body for _, body, _ in parts)
    (tmp_path / "all.tex").write_text(rf"{parts[0][0]}\begin{{document}}{bodies}\end{{document}}", "ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-2000:]
    assert re.findall(r"Overfull \\[hv]box.*", result.stdout) == []


def test_markdown_has_whole_tables_and_paired_dollars(deep_spec):
    markdown = explain(deep_spec, notation="index", derive=True).markdown()
    html = MarkdownIt().enable("table").render(markdown)
    assert html.count("<table>") == 2 and html.count("<td>") == 7 * (13 + 12)
    assert markdown.count("$$\n") == 2 * markdown.count(r"\begin{aligned}")
    assert all(line.count("$") % 2 == 0 for line in markdown.splitlines())
