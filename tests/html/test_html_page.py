"""The page in Chromium, used as a person would use it."""

import pytest
from browser import CONTROL, SHIFT
from pages import HOSTILE, annotated, disorderly, simulate
from spec import OPEN, Writer, launch, span
from support import RECORDED, dump, report, summary, view

TRACE = RECORDED / "torch-item.bin"


@pytest.fixture
def visit(chromium, tmp_path):
    """Opens a report. No test may cause an error, or a request for anything but the file."""
    path = tmp_path / "report.html"

    def open_report(*arguments):
        report("--format", "html", "-o", path, *arguments)
        chromium.open(path)
        return chromium

    yield open_report
    assert chromium.problems == []
    assert set(chromium.requests) == {path.as_uri()}


def extent(page):
    return page.value("[view.from, view.to]")


def length(page):
    start, end = extent(page)
    return end - start


def point_of(page, which):
    """The middle of a span, on the screen."""
    return page.value(
        f"""{{
            const box = pen.canvas.getBoundingClientRect(), span = {which};
            const y = topOf(span.row) + span.row.height / 2;
            [box.x + xAt((span.start + span.end) / 2), box.y + y].map(Math.round);
        }}"""
    )


def pixel(page, x, y):
    """The canvas's colour there, as CSS writes it. Reading a copy spares a warning about speed."""
    channels = page.value(
        f"""{{
            const copy = new OffscreenCanvas(1, 1).getContext('2d');
            copy.drawImage(pen.canvas, -Math.round({x}), -Math.round({y}));
            [...copy.getImageData(0, 0, 1, 1).data];
        }}"""
    )
    return "#" + bytes(channels[:3]).hex()


def is_selection_painted(page, colour):
    middle = "xAt((view.selected.start + view.selected.end) / 2)"
    above_its_text = "topOf(view.selected.row) + 6"
    return pixel(page, middle, above_its_text) == page.value(f"colour('{colour}')")


def selection(page):
    return page.texts("#selection")[0]


def test_a_click_on_a_finding_shows_its_worst_instance_in_its_colour(visit):
    page, finding = visit(TRACE), summary(TRACE)["findings"][0]
    assert page.texts("#verdict")[0].startswith("Sync-bound: ")
    card = page.texts(".finding")[0]
    assert all(finding[key] in card for key in ("title", "evidence", "fix", "estimate"))

    page.click(".finding h2")
    syncs = [row for row in view("blocked", TRACE) if row["cause"] == "sync"]
    worst = max(syncs, key=lambda row: row["blocked_ns"])
    start, end = extent(page)
    assert start < worst["start_ns"] < worst["end_ns"] < end < start + 3 * worst["blocked_ns"]
    assert f"id {worst['correlation']}" in selection(page)
    assert is_selection_painted(page, "sync")


def test_the_mouse_zooms_pans_and_selects(visit):
    page = visit(TRACE)
    page.click(".finding button")
    kernel = "spans.find(span => span.kind === KERNEL && span.start > view.from)"
    (x, y), start = point_of(page, kernel), page.value(f"{kernel}.start")
    row = next(row for row in view("launches", TRACE) if row["gpu_start_ns"] == start)
    page.mouse("mouseMoved", (x, y))
    assert f"id {row['correlation']}" in page.texts("#tooltip:not([hidden])")[0]
    page.drag((x, y), (x, y))
    assert f"id {row['correlation']}" in selection(page) and row["cause"] in selection(page)

    before = length(page)
    page.mouse("mouseWheel", (x, y), deltaX=0, deltaY=-30, modifiers=CONTROL)
    assert length(page) < 0.8 * before
    assert point_of(page, "view.selected")[0] == pytest.approx(x, abs=2)
    page.drag((x, y), (x + 100, y))
    assert point_of(page, "view.selected")[0] == pytest.approx(x + 100, abs=2)
    page.mouse("mouseWheel", (x, y), deltaX=60, deltaY=0)
    assert point_of(page, "view.selected")[0] == pytest.approx(x + 40, abs=2)

    expected = 200 * page.value("nsPerPixel()")
    page.drag((400, y), (600, y), modifiers=SHIFT)
    assert length(page) == pytest.approx(expected)
    page.click("#selection button", row["api"])
    assert page.value("view.selected.start") == row["api_start_ns"]
    page.click("#zoom-all")
    assert extent(page) == [dump(TRACE)["events"][0]["start_ns"], summary(TRACE)["duration_ns"]]
    page.click("#zoom-in")
    assert length(page) < summary(TRACE)["duration_ns"]


def test_the_keyboard_zooms_pans_and_selects(visit, tmp_path):
    page = visit(annotated(tmp_path / "trace.bin"))
    page.value("scroller.focus()")
    page.press("0", "w", "w")
    start, before = extent(page)[0], length(page)
    assert before < 950_000 / 2
    page.press("d", "S")
    assert extent(page)[0] != start and length(page) > before

    visited = []
    for key in ["ArrowDown"] * 3 + ["ArrowLeft", "ArrowRight", "j", "ArrowUp"]:
        page.press(key)
        visited += page.texts("#selection b")
    assert visited == ["step", "aten::add", *["cuLaunchKernel"] * 3, "other", "step"]
    page.press("Enter")
    assert extent(page)[0] < 30_000 and 200_000 < extent(page)[1] < 500_000
    page.press("Escape")
    assert selection(page) == ""


def test_tables_sort_by_value_filter_and_lead_to_the_timeline(visit):
    page, calls = visit(TRACE), view("calls", TRACE)
    page.click("#tabs button", "Calls")
    assert page.texts("td:first-child") == [row["api"] for row in calls]
    page.click("th button", "MAX")
    calls.sort(key=lambda row: -row["max_ns"])
    assert page.texts("td:first-child") == [row["api"] for row in calls]
    page.click("th button", "MAX")
    assert page.texts("td:first-child")[-1] == calls[0]["api"]
    assert page.texts("th[aria-sort=ascending]") == ["MAX"]

    page.click("#row-filter")
    page.call("Input.insertText", text=" streamsync ")
    assert page.texts("td:first-child") == ["cuStreamSynchronize"]
    page.click("td button")
    longest = next(row["max_ns"] for row in calls if row["api"] == "cuStreamSynchronize")
    assert page.value("lengthOf(view.selected)") == longest
    page.click("#all-columns")
    assert "PARTS" in page.texts("th")


def test_a_finding_and_the_sites_name_the_users_line(visit, tmp_path):
    events = []
    for step in range(20):
        at, stack = step * 2000, f"p\t88\tstep\t/home/me/{HOSTILE[2:]}.py\n"
        sync = {"kind": "call", "name": "cuStreamSynchronize", "tid": 1, "stream": 7}
        events += launch(2 * step, at, at + 10, at + 1000)
        events += [
            {**span(at + 5, at + 1002), **sync, "correlation": 2 * step + 1, "detail": stack}
        ]
    page = visit(Writer().events(events).end().save(tmp_path / "trace.bin"))
    site = f"{HOSTILE[2:]}.py:88"
    assert page.texts(".finding code") == [site]
    page.click("#tabs button", "Sites")
    assert site in page.texts("td")
    page.click("td:not(.text) button")
    assert selection(page).startswith("cuStreamSynchronize")


def test_the_queue_is_as_deep_as_the_summary_says(visit):
    trace = RECORDED / "queued-900.bin"
    depth = summary(trace)["totals"]["max_depth"]
    assert visit(trace).value("rows.find(row => row.type === 'queue').note") == f"max {depth}"


def test_names_stay_text_and_losses_show(visit, tmp_path):
    loss = {"kind": "dropped", "what": "calls", "why": HOSTILE, "count": 3}
    page = visit(annotated(tmp_path / "trace.bin", HOSTILE, loss))
    assert HOSTILE in page.texts("#heading")[0]
    assert page.texts("#notes li") == [f"Incomplete: missing calls: 3; {HOSTILE}"]
    assert sum(HOSTILE in label for label in page.value("rows.map(row => row.label)")) == 3
    page.click("td button", HOSTILE)
    assert page.texts("#selection b") == [HOSTILE]
    assert page.texts("#matches")[0].startswith("3 found")
    page.value("search(' ATEN*d ')")
    assert page.texts("#matches")[0].startswith("1 found")
    for tab in "Ranges", "Losses":
        page.click("#tabs button", tab)
        assert HOSTILE in page.texts("td")
    assert page.value("[...document.scripts].filter(script => !script.type).length") == 1
    assert "1+1" not in "".join(page.texts("b:not(#selection b)"))


def test_the_policy_stops_a_script_that_is_not_the_pages_own(visit, tmp_path):
    page, path = visit(annotated(tmp_path / "trace.bin")), tmp_path / "report.html"
    path.write_text(path.read_text().replace("</body>", "<script>window.ran = 1</script>"))
    page.open(path)
    assert page.value("window.ran") is None
    assert "Content Security Policy" in page.problems.pop()["entry"]["text"]


def test_a_hang_leads_to_the_kernel_that_never_ended(visit, tmp_path):
    call, kernel = launch(2, 100, 5 * 10**6, 0, name="_Z4spinv")
    del kernel["end_ns"]
    writer = Writer().events([*launch(1, 10, 20, 50), call]).events([kernel], OPEN)
    page = visit(writer.save(tmp_path / "trace.bin"))
    page.click(".finding h2", "had not ended")
    assert selection(page).startswith("spin not seen to end")
    assert is_selection_painted(page, "unfinished")


def test_a_trace_with_no_work_still_opens(visit, tmp_path):
    writer = Writer().events([{**span(0, 5), "kind": "call", "name": "cuInit"}])
    page = visit("--pid", "5", writer.end().save(tmp_path / "trace.bin"))
    page.value("scroller.focus()")
    page.press("w", "ArrowDown", "Enter")
    assert page.texts("#verdict") == ["No kernel, copy or memset ran to its end."]


@pytest.mark.parametrize("seed", range(2))
def test_every_span_of_a_disorderly_trace_can_be_shown(visit, tmp_path, seed):
    page = visit(disorderly(tmp_path / "trace.bin", seed))
    assert page.value("spans.length") > 50
    page.value("for (const span of spans) { select(span); goTo(span); }")
    page.value("for (const place of timeline.places) { goToPlace(place); paintTimeline(); }")
    page.value("for (const tab of byId('tabs').children) tab.click()")
    assert "NaN" not in page.texts("main")[0]


def test_a_long_trace_says_what_it_keeps_and_scrolls_to_its_worst(visit, tmp_path):
    page = visit(simulate(tmp_path, "ranks", 100_000))
    assert "too long to keep whole" in page.texts("#thinned:not([hidden])")[0]
    assert "overview" in page.texts("#extent")[0]
    page.click(".finding button")
    y = page.value("topOf(view.selected.row) / scroller.clientHeight")
    assert 0 < y < 1 and page.value("scroller.scrollTop") > 0


def test_the_canvas_follows_the_colour_scheme(visit, tmp_path):
    page = visit(annotated(tmp_path / "trace.bin"))
    page.use_scheme("dark")
    assert pixel(page, 1, 1) < "#40"
    page.use_scheme("light")
    assert pixel(page, 1, 1) == "#ffffff"
