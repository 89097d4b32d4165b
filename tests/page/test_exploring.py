"""The page, used as a reader uses it: by mouse, keys and touch."""

import numpy as np
import pytest

import hybridviz
import runtime as mx
from runtime.gluon import nn
from tests.pictures.models import IMAGE, Residual, sequence

expect = pytest.importorskip("playwright.sync_api", reason="needs Playwright, of the dev extra").expect

CORNER = {"x": 14, "y": 14}  # of a box, clear of its sizes
PHONE = {"size": (390, 780), "window": {"has_touch": True, "is_mobile": True}}


def box(page, text):
    return page.locator(".box:not(.stub)", has_text=text).first


def search(page, text):
    page.locator("#canvas").press("/")
    page.keyboard.type(text)
    return page.locator("#matches [role=option] b")


def go_to(page, name):
    search(page, name)
    page.keyboard.press("Enter")


def fact(page, label):
    return page.locator(f"#panel dt:text-is('{label}') + dd").first


@pytest.fixture
def run(recorded):
    return recorded(Residual, IMAGE)


def test_a_block_opens_and_each_way_back_returns_to_the_same_place(run, opened):
    page = opened(run)
    here, repeat = page.locator("#crumbs [aria-current]"), box(page, "Unit ×3")
    page.mouse.move(700, 400)
    page.mouse.wheel(30, 40)
    repeat.click(position=CORNER)
    place = repeat.bounding_box()
    for way_back in (
        page.go_back,
        lambda: page.keyboard.press("Escape"),
        page.locator("#crumbs button").nth(1).click,
    ):
        repeat.dblclick(position=CORNER)
        expect(here).to_have_text("[0–2]")
        expect(page.locator(".stub")).to_have_text(["↑ stem", "↓ add"])
        way_back()
        expect(here).to_have_text("net")
        assert repeat.bounding_box() == pytest.approx(place, abs=2)
    repeat.locator(".opener").click()
    page.reload()
    expect(here).to_have_text("[0–2]")
    page.locator(".stub").first.click()
    expect(page.locator(".box.selected")).to_contain_text("stem")


def test_dragging_pans_without_selecting_and_zooming_keeps_the_point_under_the_mouse(run, opened):
    page = opened(run)
    before = box(page, "stem").bounding_box()
    x, y = before["x"], before["y"]
    page.mouse.move(x + 10, y + 10)
    page.mouse.down()
    page.mouse.move(x + 70, y + 50, steps=3)
    page.mouse.up()
    moved = box(page, "stem").bounding_box()
    assert (moved["x"] - x, moved["y"] - y) == pytest.approx((60, 40), abs=1)
    expect(page.locator(".selected")).to_have_count(0)
    drawing = page.locator("#canvas > g")
    transform = drawing.get_attribute("transform")
    page.mouse.move(moved["x"], moved["y"])
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    expect(drawing).not_to_have_attribute("transform", transform)
    zoomed = box(page, "stem").bounding_box()
    assert zoomed["width"] > 1.2 * moved["width"]
    assert (zoomed["x"], zoomed["y"]) == pytest.approx((moved["x"], moved["y"]), abs=2)


def test_search_by_name_op_and_shape(run, opened):
    page = opened(run)
    assert search(page, "BatchNorm").all_text_contents()[:3] == [f"body[{unit}].norm" for unit in range(3)]
    expect(search(page, "4x3x3x3")).to_have_text(["stem.weight"])
    expect(search(page, "tanh (1, 7)")).to_have_text(["head[2].act"])
    expect(search(page, "nothing like it")).to_have_count(0)


def test_an_op_a_parameter_and_an_edge_tell_their_facts(recorded, opened):
    def build():
        return sequence(nn.Dense(4, weight_initializer=mx.init.Constant(0.5)), nn.Dropout(0.25), nn.Dense(2))

    page = opened(recorded(build, (1, 6), values=True))
    panel = page.locator("#panel")
    box(page, "Dense 4").click(position=CORNER)
    expect(fact(page, "num_hidden")).to_have_text("4")
    expect(fact(page, "mean")).to_have_text("3")
    expect(panel.locator("mark").first).to_have_text("nn.Dense(4, weight_initializer=mx.init.Constant(0.5))")
    panel.get_by_role("button", name="weight").click()
    expect(panel.locator(".shape").first).to_have_text("(4, 6)")
    expect(fact(page, "declared as")).to_have_text("(4, ?)")
    expect(fact(page, "max")).to_have_text("0.5")
    edge = page.locator(".edge").nth(1).bounding_box()
    page.mouse.click(edge["x"] + edge["width"] / 2, edge["y"] + edge["height"] / 2)
    expect(panel.locator("h2")).to_have_text("net[0] → net[1]")
    expect(panel.locator(".shape")).to_have_text("(1, 4)")
    expect(fact(page, "min")).to_have_text("3")


def test_a_size_gives_the_chain_that_why_prints(recorded, opened):
    run = recorded(lambda: sequence(nn.Conv2D(4, 3), nn.MaxPool2D(2), nn.Dense(2)), IMAGE)
    page, chain = opened(run), "#panel .chain > li:has(.link) > b"
    box(page, "MaxPool").locator("[data-axis='2']").click()
    expect(page.locator(chain)).to_have_text(["3", "6", "8"])
    expect(page.locator("#panel .chain")).to_contain_text("(8 + 2·0 − 3)/1 + 1")
    go_to(page, "net[2].weight")
    page.locator("button.size", has_text="36").click()
    expect(page.locator(chain)).to_have_text(
        [link.step.text for link in run.why("net[2].weight:1").chains[1]]
    )
    page.locator("#panel .chain .link", has_text="data").first.click()
    expect(page.locator(".box.selected")).to_contain_text("data")


def test_overlays_and_graphs(recorded, opened):
    page = opened(recorded(Residual, IMAGE, then=lambda net, x: net(mx.nd.ones((5, 3, 8, 8)))))
    page.select_option("#overlays", "memory")
    expect(box(page, "stem")).to_contain_text(f"{4 * 8 * 8 * 4 // 1024} KiB + {(4 * 27 + 4) * 4} B params")
    page.select_option("#graphs", index=1)
    expect(box(page, "stem")).to_contain_text("(5, 4, 8, 8)5 KiB")
    page.select_option("#overlays", "time")
    expect(page.locator("#legend")).to_contain_text("--values")


def test_a_finding_stands_beside_its_source_and_leads_to_its_ops(recorded, opened):
    page = opened(recorded(lambda: Residual(padding=0), IMAGE, fails=True))
    expect(page.locator(".box.selected")).to_contain_text("✗ fails here")
    expect(page.locator(".notice mark").first).to_have_text("self.body(self.stem(x)) + self.skip(x)")
    page.locator(".notice .places button", has_text="cause").click()
    expect(page.locator(".box.selected")).to_contain_text("stem")


def test_a_finding_marks_only_the_graph_in_which_it_arose(recorded, opened):
    run = recorded(Residual, IMAGE, then=lambda net, x: net(mx.nd.ones((1, 5, 8, 8))), fails=True)
    page = opened(run)
    expect(page.locator("#canvas")).to_contain_text("fails here")
    page.select_option("#graphs", index=0)
    expect(page.locator("#canvas")).not_to_contain_text("fails here")


@pytest.mark.parametrize("hybridize", [True, False])
def test_stepping_through_deferred_initialization(recorded, opened, hybridize):
    page = opened(recorded(lambda: sequence(nn.Conv2D(4, 3), nn.Dense(2)), IMAGE, hybridize=hybridize))
    stops = [("?", "?"), ("3", "?"), ("3", "144"), ("3", "144"), ("3", "144"), ("3", "?")]
    for key, (channels, columns) in zip("ssssSS", stops):
        page.keyboard.press(key)
        expect(box(page, "Conv")).to_contain_text(f"weight (4, {channels}, 3, 3)")
        expect(box(page, "Dense")).to_contain_text(f"weight (2, {columns})")
    expect(page.locator("#panel .chain")).to_contain_text("data, axis 1")


def test_the_history_shows_the_losses_that_the_loop_had(opened, tmp_path):
    losses = []
    with hybridviz.record(tmp_path / "run") as run:
        net = nn.Dense(1)
        net.initialize()
        trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.005})
        for _ in range(43):
            with mx.autograd.record():
                loss = ((net(mx.nd.ones((4, 3))) - 1) ** 2).mean()
            loss.backward()
            trainer.step(1)
            losses.append(float(loss.asscalar()))
    page = opened(run, view="history")
    for step in (43, 42, 41):
        expect(page.locator(".readout b")).to_have_text(f"step {step}")
        assert float(page.locator(".keys b").first.inner_text()) == pytest.approx(losses[step - 1], rel=0.01)
        page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowRight")
    measured = max(step for step in run.history.gradients["weight"].steps if step <= 41)
    assert measured < 41 and f"at step {measured}" in page.locator(".keys").nth(2).inner_text()
    page.locator(".keys .link", has_text="weight").first.click()
    expect(page.locator("#panel .chart")).to_have_count(2)


def test_keys_alone_reach_an_op_and_its_chain(run, opened):
    page = opened(run)
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter", "ArrowDown", "w", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#panel h2").first).to_have_text("body[0].conv")
    expect(page.locator("#panel .chain")).to_contain_text("set by num_filter")
    page.keyboard.press("?")
    expect(page.locator("dialog")).to_be_visible()


def brightness(page):
    colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    return np.mean([int(each) for each in colour[4:-1].split(",")])


def test_it_follows_the_readers_theme_unless_it_is_told(run, opened):
    page = opened(run, window={"color_scheme": "dark"})
    assert brightness(page) < 50
    page.keyboard.press("t")
    assert brightness(page) > 200 > 50 > brightness(opened(run, theme="dark"))


def test_a_phone_shows_graph_and_panel_and_takes_taps_and_a_pinch(run, opened):
    page = opened(run, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    canvas, panel = (page.locator(each).bounding_box() for each in ("#canvas", "#panel"))
    assert min(canvas["height"], panel["height"]) > 200 and canvas["y"] + canvas["height"] <= panel["y"]
    box(page, "stem").tap(position=CORNER)
    expect(page.locator("#panel h2")).to_have_text("stem")
    before, touch = box(page, "stem").bounding_box()["width"], page.context.new_cdp_session(page)
    for kind, reach in (("touchStart", 30), ("touchMove", 45), ("touchMove", 60), ("touchEnd", 0)):
        points = [{"x": 195 + side * reach, "y": 250} for side in (-1, 1) if reach]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert box(page, "stem").bounding_box()["width"] == pytest.approx(2 * before, rel=0.1)


def test_options_choose_where_it_opens(run, opened):
    expect(opened(run, open="body[1]").locator("#crumbs [aria-current]")).to_have_text("[1]")
    page = opened(run, focus="body[2].norm", view="backward")
    expect(page.locator("#panel h2")).to_have_text("body[2].norm")
    expect(page.locator(".box.selected")).to_contain_text("trains")


def test_a_notebook_shows_it_in_a_frame_that_leaves_its_history_alone(run, opened, tmp_path):
    (notebook := tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{run._repr_html_()}", "utf-8")
    page = opened(notebook)
    length, frame = page.evaluate("history.length"), page.frame_locator("iframe")
    frame.locator(".opener").first.click()
    expect(frame.locator("#crumbs [aria-current]")).to_have_text("[0–2]")
    assert page.evaluate("history.length") == length


def test_a_comparison_lists_its_edits_and_each_leads_to_its_op(recorded, opened, command, tmp_path):
    old = recorded(lambda: sequence(nn.Dense(4), nn.Dropout(0.5), nn.Dense(2)), (1, 3))
    new = recorded(lambda: sequence(nn.Dense(6), nn.Dense(2)), (1, 3))
    assert command("diff", old.path, new.path, "-o", tmp_path / "d.html").exit_code == 1
    page = opened(tmp_path / "d.html")
    expect(page.locator(".notice > summary")).to_contain_text(["num_hidden 4 → 6", "removed"])
    expect(page.locator(".notice").first.locator("mark")).to_have_text(["nn.Dense(6)", "nn.Dense(4)"])
    page.locator(".notice .places button").nth(1).click()
    expect(page.locator(".box.selected")).to_contain_text("− removed")
    page.get_by_role("tab", name="Details").click()
    expect(page.locator("#panel .shape").first).to_have_text("(1, 4)")


def test_a_comparison_says_that_a_run_failed(recorded, opened, command, tmp_path):
    old, new = recorded(Residual, IMAGE), recorded(lambda: Residual(padding=0), IMAGE, fails=True)
    command("diff", old.path, new.path, "-o", tmp_path / "d.html")
    headings = opened(tmp_path / "d.html").locator(".notice > summary").all_text_contents()
    assert "the new run failed" in headings[0] and "not reached" in headings[-1]


def test_scrolling_leaves_the_graph_in_sight(run, opened):
    page = opened(run)
    page.mouse.move(600, 400)
    page.mouse.wheel(0, 20_000)
    expect(box(page, "data")).not_to_be_in_viewport()
    expect(box(page, "Dense 8")).to_be_in_viewport()
