"""`report --out table.tex` and `table.md`."""

import json
import re
import shutil
import string
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from scipy import stats

from pipeline.report import latex
from pipeline.report.files import paper_files
from pipeline.report.statistics import paired_p_value
from pipeline.zeroshot.benchmarks import PROXY_NOTE

BASE = np.linspace(10, 80, 30)
NOISE = np.tile([3.0, -3.0], 15)
HOSTILE = [
    r"\input{secret} \end{tabular} \\",
    "$x^2_i$ & #1 50% ~ <b>|</b>",
    "[3cm] long",
    "*starred* _low_ `code` ~~gone~~",
    r"a\|b &amp; [link](x) ![i](y)",
    "\"double\" 'single' --- ,,low !` ?`",
    "first\n\nsecond\tthird",
    "Émeu Łódź 猫 Ж 🐦 þ",
    "my_models:Ridge(alpha=0.1) }{ ^^41",
    "http://example.org www.example.org",
]


def score(model, accuracies, **changes):
    """A row of `scores`, with only the keys that the tables need."""
    if not isinstance(accuracies, dict):
        accuracies = {f"c{number}": float(top1) for number, top1 in enumerate(accuracies)}
    place = {"dataset": "birds", "corpus": None, "embedding": "attributes", "recipe": None}
    figures = {"per_class_top1": accuracies, "top5": 90.0}
    return place | {"model": model, "split": "1"} | figures | changes


def hostile_scores():
    names = {f"c{number}": name for number, name in enumerate(HOSTILE)}
    confusions = {class_id: {"c0": 1.0} for class_id in names}
    shared = {"dataset": " ".join(HOSTILE), "names": names, "confusions": confusions}
    return [
        score(name, BASE[:10] - number, embedding=name, recipe=name, **shared)
        for number, name in enumerate(HOSTILE)
    ]


def page(*scores, **others):
    text = paper_files({"scores": scores} | others)["table.md"]
    html = MarkdownIt().enable(["table", "strikethrough"]).render(text)
    return BeautifulSoup(html, "html.parser")


def cells(table):
    return [[cell.text for cell in row.find_all(["th", "td"])] for row in table.find_all("tr")]


def bold_rows(*scores):
    """The models that are bold, which must be the same in both formats."""
    found = [each.find_parent("tr").td.text for each in page(*scores).find_all("strong")]
    tex = paper_files({"scores": scores})["table.tex"]
    assert re.findall(r"^(\S+) & .*\\textbf", tex, re.MULTILINE) == found
    return found


@pytest.mark.parametrize(("classes", "tolerance"), [(2, 0), (5, 0), (12, 0), (60, 0.015)])
def test_p_values_are_scipys(classes, tolerance):
    rng = np.random.default_rng(classes)
    for shift in (0, 10, 20):
        first = rng.integers(0, 6, classes) * 10.0 + shift  # with ties
        second = rng.integers(0, 6, classes) * 10.0
        expected = stats.permutation_test(
            (first, second),
            lambda a, b, axis: np.mean(a - b, axis=axis),
            permutation_type="samples",
            n_resamples=30_000,
            random_state=0,
        )
        found = paired_p_value([dict(enumerate(first))], [dict(enumerate(second))])
        assert found == pytest.approx(expected.pvalue, abs=tolerance + 1e-12)


def test_with_several_splits_a_class_is_swapped_in_all_of_them():
    rng = np.random.default_rng(1)
    splits = [[0, 1, 2, 3, 4, 5], [3, 4, 5, 6], [0, 6, 7, 8, 9]]
    first = [{each: rng.uniform(15, 100) for each in split} for split in splits]
    second = [{each: rng.uniform(0, 85) for each in split} for split in splits]

    def difference_of_means(signs):
        by_split = [
            np.mean([signs[each] * (left[each] - right[each]) for each in left])
            for left, right in zip(first, second, strict=True)
        ]
        return np.mean(by_split)

    expected = stats.permutation_test(
        (np.ones(10),), difference_of_means, permutation_type="samples"
    )
    assert paired_p_value(first, second) == pytest.approx(expected.pvalue)
    assert paired_p_value(first[:1] * 5, second[:1] * 5) == paired_p_value(first[:1], second[:1])


@pytest.mark.parametrize("models", [2, 6])
def test_among_equally_good_models_one_is_rarely_bold(models):
    rng = np.random.default_rng(0)
    marked = []
    for _ in range(400):
        accuracies = BASE[:10] + rng.normal(0, 5, (models, 10))
        rows = [[dict(enumerate(each))] for each in sorted(accuracies, key=np.mean)]
        marked.append(all(paired_p_value(rows[-1], other) < 0.05 for other in rows[:-1]))
    assert np.mean(marked) < 0.07


def test_a_small_steady_lead_is_bold_although_the_intervals_overlap():
    scores = [score("a", BASE), score("b", BASE + 1), score("c", BASE - 5)]
    assert bold_rows(*scores) == ["b"]
    found = page(*scores)
    header, _, row, _ = cells(found.table)
    assert header == ["Model", "Top-1", "95% interval", "Top-5"]
    assert (row[1], row[3]) == ("46.0", "90.0")
    expected = stats.bootstrap((BASE + 1,), np.mean, method="percentile", random_state=0)
    ends = [float(end) for end in row[2].split("–")]
    assert ends == pytest.approx(expected.confidence_interval, abs=0.6)
    assert "Bold marks" in found.p.text
    assert "30 unseen classes" in found.p.text


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([BASE], None),
        ([BASE, BASE], "from 1 of the other rows"),
        ([BASE, BASE, BASE - 9], "from 1 of the other rows"),
        ([BASE, BASE + NOISE, BASE + 1e-12], "from 2 of the other rows"),
        # The lead over the second is steady, but not that over the third.
        ([BASE + 1, BASE + 0.5, BASE + 3 * NOISE], "from 1 of the other rows"),
        ([BASE[:5] + 20, BASE[:5]], "p = 0.0625"),
        ([BASE + 20, BASE[:-1]], "differ in their splits or classes"),
    ],
)
def test_nothing_is_bold_without_support(rows, reason):
    scores = [score(f"m{number}", row) for number, row in enumerate(rows)]
    assert bold_rows(*scores) == []
    caption = page(*scores).p.text
    if reason:
        assert reason in caption
    else:
        assert "bold" not in caption.lower()


def test_a_row_that_lacks_a_split_says_so():
    scores = [score("a", BASE), score("a", BASE, split="2"), score("b", BASE + 9)]
    assert bold_rows(*scores) == []
    assert [row[1] for row in cells(page(*scores).table)] == ["Splits", "2", "1"]
    assert bold_rows(*scores, score("b", BASE + 9, split="2")) == ["b"]


def test_generalised_scores_and_each_data_sets_marks():
    generalised = {"seen": 60.0, "unseen": 30.0, "harmonic": 40.0}
    found = page(
        score("__main__:Ridge", BASE, generalised=generalised, off_protocol="Off-protocol: odd."),
        score("b", BASE, unseen_known_to_backbone=3),
        score("ridge-s2v", BASE + 9, embedding="attributes-10", draw=0),
        score("a", BASE, dataset="rows", proxy=True),
        note="A stand-in.",
        failures=["mine:Model: it raised"],
    )
    scores, classes, _, _ = found.find_all("table")
    assert [[row[0], *row[4:]] for row in cells(scores)] == [
        ["Model", "Seen", "Unseen", "H"],
        ["Ridge", "60.0", "30.0", "40.0"],
        ["b", "–", "–", "–"],
    ]
    assert [row[0] for row in cells(classes)[1:]] == [
        f"c{number}" for number in (29, 28, 27, 26, 25, 4, 3, 2, 1, 0)
    ]
    assert "__main__" not in found.text
    captions = [each.text for each in found.find_all("p")]
    assert ["Off-protocol: odd." in each for each in captions] == [True, True, False, False]
    assert ["trained on 3" in each for each in captions] == [True, True, False, False]
    assert [PROXY_NOTE in each for each in captions] == [False, False, True, True]
    assert all(each.endswith("scores are missing. A stand-in.") for each in captions)


def test_names_stay_text_in_markdown():
    found = page(*hostile_scores())
    shown = [" ".join(name.split()) for name in HOSTILE]
    scores, classes = found.find_all("table")
    assert [row[:3] for row in cells(scores)[1:]] == [[name] * 3 for name in shown]
    assert [row[:2] for row in cells(classes)[1:]] == [[name, shown[0]] for name in shown[::-1]]
    assert " ".join(shown) in found.p.text
    tags = {each.name for each in found.find_all()}
    assert tags == {"p", "table", "thead", "tbody", "tr", "th", "td", "strong"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\a{$&#_%}", r"\textbackslash{}a\{\$\&\#\_\%\}"),
        ("^~<>|", r"\textasciicircum{}\textasciitilde{}\textless{}\textgreater{}\textbar{}"),
        ("'`\"", r"\textquotesingle{}\textasciigrave{}\UseTextSymbol{T1}{\textquotedbl}"),
        ("[a]*", "{[}a{]}{*}"),
        ("a-b---c,,", r"a-b-\mbox{}-\mbox{}-c,\mbox{},"),
        (" a\r\n\nb\x00", r"a b\textbackslash{}x00"),
        ("e\u0301猫", r"é\tagvecchar{猫}{732B}"),
    ],
)
def test_latex_escapes(text, expected):
    assert latex.escape(text) == expected


def test_a_long_table_continues_with_every_row():
    scores = [score(f"m{number}", BASE[:8] + number) for number in range(50)]
    assert bold_rows(*scores) == ["m49"]
    tex = paper_files({"scores": scores})["table.tex"]
    assert re.findall(r"^m(\d+) &", tex, re.MULTILINE) == [str(number) for number in range(50)]
    assert tex.count("Continued.") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "preamble"),
    [
        ("pdflatex", ""),
        ("pdflatex", r"\usepackage[T1]{fontenc}\usepackage{lmodern}"),
        ("lualatex", r"\usepackage{fontspec}"),
    ],
)
def test_hostile_names_compile_and_are_printed(engine, preamble):
    if not (shutil.which(engine) and shutil.which("pdftotext")):
        pytest.skip(f"{engine} or pdftotext is absent")
    characters = string.punctuation + "".join(chr(code) for code in range(0x80, 0x250))
    characters += "".join(sorted(latex.KNOWN))
    others = [score(name, BASE[:6]) for name in textwrap.wrap(characters, 16)]
    tex = paper_files({"scores": hostile_scores() + others})["table.tex"]
    Path("table.tex").write_text(tex, "utf-8")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage[paperwidth=40cm,paperheight=60cm]{geometry}"
        + preamble
        + r"\usepackage{booktabs}\begin{document}\listoftables\input{table}\end{document}"
    )
    for _ in range(2):  # the second pass reads the captions back, for the list of tables
        command = [engine, "-halt-on-error", "-no-shell-escape", "paper.tex"]
        finished = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        assert finished.returncode == 0, finished.stdout.decode(errors="replace")
    printed = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], text=True)
    assert "[U+732B]" in printed
    if preamble:  # the default fonts draw some characters, such as `_`, from rules and accents
        for name in HOSTILE:
            if name.isascii():
                assert "".join(name.split()) in "".join(printed.split())


def test_the_command_writes_the_same_tables_from_any_source(tagvec, world):
    tagvec("run run.toml --out out")
    for suffix, start in [("tex", "% Written by tagvec"), ("md", "Zero-shot accuracy on animals")]:
        outputs = {
            "run.toml": Path(f"a.{suffix}"),
            "out": Path(f"b.{suffix.upper()}"),
            "out/results.json": Path(f"new/c.{suffix.title()}"),
        }
        for source, out in outputs.items():
            tagvec("report", source, "--out", out)
        [text] = {out.read_text("utf-8") for out in outputs.values()}
        assert text.startswith(start)
        assert "photos/glove" in text
        assert "red tiger" in text
    Path("folder.md").mkdir()
    tagvec("report out --out folder.md")
    assert Path("folder.md/report.html").is_file()
    assert not list(Path("folder.md").glob("table*"))


@pytest.mark.parametrize(
    ("scores", "cause"), [([], "no scores"), ([{"per_class_top1": {}}], "is not the JSON")]
)
def test_results_without_a_table_are_refused(tagvec, scores, cause):
    Path("r.json").write_text(json.dumps({"format_version": 1, "scores": scores}))
    assert cause in tagvec.error("report r.json --out table.tex")
    assert not Path("table.tex").exists()
