"""The pages that `--html` writes, as headless Chromium draws them."""

import html
import json
import re

import pytest
from onnx import TensorProto, helper, save

from bench.paths import EXAMPLES, PANTILE
from harness import analyze, output_of

# Added to the end of a page: it uses the page as a reader would, and reports what it saw.
READER = """<script>
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const texts = (selector, root) => all(selector, root).map((each) => each.textContent);
const table = all("table").at(-1);
const cells = () => all("tbody tr", table).map((row) => texts("td", row));
const seen = {
  title: document.title,
  kinds: all("section").map((section) => section.dataset.kind),
  tags: [...new Set(all("body *").map((element) => element.localName))],
  links: all("[src], [href]").length + performance.getEntriesByType("resource").length,
  roofs: texts(".chart .name"),
  legend: texts(".legend > span"),
  groups: all(".group").map((group) => texts("span", group)),
  marked: texts(".group.marked"),
  edges: all(".edge").map((edge) => edge.dataset.tip),
  bars: all(".fill").map((bar) => parseFloat(bar.style.width)),
  buffers: all(".buffer").length,
  rows: cells(),
  sorted: {},
};
seen.tips = all(".point").map((point) => {
  const { x, y, width } = point.getBoundingClientRect();
  const place = { clientX: x + width / 2, clientY: y + width / 2 };
  document.dispatchEvent(new MouseEvent("mousemove", place));
  return tip.hidden ? "" : tip.textContent;
});
for (const head of all("th", table)) {
  head.click();
  seen.sorted[head.textContent] = cells().map((row) => row[head.cellIndex]);
}
document.body.replaceChildren(html("pre", {}, JSON.stringify(seen)));
</script>"""


@pytest.fixture
def view(tmp_path):
    def run(*arguments):
        page = tmp_path / "page.html"
        output_of(PANTILE, *arguments, "--html", page)
        page.write_text(page.read_text() + READER)
        document = output_of(
            *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--window-size=1200,1600"),
            *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
            *(f"--user-data-dir={tmp_path / 'browser'}", "--dump-dom", page.as_uri()),
        )
        seen = json.loads(html.unescape(re.search(r"<pre>(.*)</pre>", document, re.S)[1]))
        assert seen["links"] == 0
        return seen

    return run


def test_lenet(view):
    report = analyze(EXAMPLES / "lenet.pnt")
    seen = view("analyze", EXAMPLES / "lenet.pnt", "--machine", "a100,kv260")
    names = [layer["name"] for layer in report["layers"]]
    assert seen["kinds"] == ["facts", "roofline", "table", "graph", "memory"]
    assert sorted(roof.split(":")[0] for roof in seen["roofs"]) == ["a100", "kv260"]
    # Each layer has a point on each roof, and the pointer finds its name there.
    for name, tip in zip([name for name in names for _ in range(2)], seen["tips"], strict=True):
        assert name in re.split(r"[\s,]+", tip) or tip.endswith(" more")
    assert seen["tips"][0].startswith("conv1\n")
    assert [row[0] for row in seen["rows"]] == names
    flops = sorted((layer["flops"] for layer in report["layers"]), reverse=True)
    assert seen["sorted"]["FLOPs"] == [f"{count:,}" for count in flops]
    assert seen["sorted"]["op"] == sorted(layer["op"] for layer in report["layers"])
    assert seen["groups"] == [kernel["layers"] for kernel in report["kernels"]]
    assert seen["buffers"] == len(report["kernels"]) - 1


def test_five_hundred_layers(view, tmp_path):
    (tmp_path / "deep.pnt").write_text("""
        def block(x, width) { x + (x |> up: linear(width) |> relu |> down: linear(64)) }
        model deep(x: f32[32, 64]) {
          for i in 0..125 { x = x |> h[i]: block(16 + 8 * i) }
          x
        }
    """)
    seen = view("analyze", tmp_path / "deep.pnt", "--machine", "a100")
    assert len(seen["rows"]) == len(seen["tips"]) == 500
    assert all(tip.startswith("h.") for tip in seen["tips"])
    assert {name for group in seen["groups"] for name in group} == {r[0] for r in seen["rows"]}


def test_names_stay_text(view, tmp_path):
    name = "</script><b>&amp;\"'<!--"
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [8]) for n in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"], name=name)], "g", [x], [y])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "m.onnx")
    [layer] = analyze(tmp_path / "m.onnx")["layers"]
    assert "<b>&amp;" in layer["name"]
    seen = view("analyze", tmp_path / "m.onnx", "--machine", "a100")
    assert seen["rows"][0][0] == seen["groups"][0][0] == layer["name"]
    assert seen["tips"][0].startswith(layer["name"])
    assert "b" not in seen["tags"]


def test_schedules_share_a_plot(view, tmp_path):
    files = [tmp_path / f"{size}.pnt" for size in (8, 64)]
    for file in files:
        file.write_text(f'schedule cpu {{ "strided_conv": tile(to={file.stem}, row=7) }}')
    options = [word for file in files for word in ("--schedule", file)]
    seen = view("analyze", EXAMPLES / "custom_op.pnt", "--machine=kv260", "--scheduled", *options)
    assert seen["kinds"].count("roofline") == 1
    assert [entry[2:] for entry in seen["legend"]] == ["Layers", *map(str, files)]


def test_profile(view, lenet):
    seen = view("bench", lenet.library, "--seconds", "0", "--peak", "100", "--bandwidth", "10")
    steps = json.loads((lenet.library / "manifest.json").read_text())["steps"]
    assert seen["kinds"] == ["facts", "roofline", "text", "table", "graph", "memory"]
    assert seen["groups"] == [step["layers"] for step in steps]
    assert len(seen["edges"]) == len(steps) - 1


def test_fpga_design(view, tmp_path):
    options = (
        "--weights",
        "random",
        "--target",
        "hls",
        "--device",
        "kv260",
        "-o",
        tmp_path / "hls",
    )
    seen = view("compile", EXAMPLES / "lenet.pnt", *options)
    report = json.loads((tmp_path / "hls/report.json").read_text())
    cycles = {stage["name"]: stage["cycles"] for stage in report["stages"]}
    most = max(cycles.values())
    used = [report[k] / report["available"][k] for k in ("dsp", "bram18", "uram", "lut", "ff")]
    shares = used + [count / most for count in cycles.values()]
    assert seen["bars"] == pytest.approx([100 * share for share in shares], abs=0.01)
    assert seen["marked"] == [name for name, count in cycles.items() if count == most]
    assert len(report["streams"]) > 0
    assert sorted(edge.split("\n")[0] for edge in seen["edges"]) == sorted(
        f"{stream['from']} \u2192 {stream['to']}" for stream in report["streams"]
    )
