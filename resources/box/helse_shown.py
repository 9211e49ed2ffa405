"""Saves what the code shows as an output: a chart, a picture, a table, or whatever else IPython can display.

`helse_figures` imports this once the code itself imports one of the libraries below.
"""

import base64
import functools
import io
import sys

import helse_figures

MAX_ROWS = 5000
FILE = "application/x-helse-output"  # in a bundle: the ending of a file's name, and its bytes

_ENDINGS = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp"}
_ENDINGS.update({"image/svg+xml": "svg", "text/html": "page.html", "text/markdown": "md"})
listeners = []  # each is given the bundle of everything that is shown


def bundle_of(thing):
    """What Helse makes of the things that it knows, in the form that IPython uses. None for any other."""
    for module, name, make in _KNOWN:
        kind = getattr(sys.modules.get(module), name, None)
        if isinstance(kind, type) and isinstance(thing, kind):
            return make(thing)
    return None


def publish(bundle):
    """Keep its richest form. Returns whether it had one."""
    ending, data = bundle.get(FILE) or _richest(bundle)
    if data:
        helse_figures.save_output(ending, data)
    for listener in listeners:
        listener({kind: value for kind, value in bundle.items() if kind != FILE})
    return bool(ending)


def _richest(bundle):
    kind = next((kind for kind in _ENDINGS if bundle.get(kind)), None)
    if kind is None:
        return "", b""
    value = bundle[kind]
    if isinstance(value, str):
        is_text = kind.startswith("text/") or kind.endswith("xml")
        value = value.encode(errors="replace") if is_text else base64.b64decode(value)
    if kind == "text/html" and b"<html" not in value[:1000].lower():
        value = b'<!DOCTYPE html>\n<meta charset="utf-8">\n' + value
    return _ENDINGS[kind], value


def _chart(name, page, **others):
    return {FILE: ("chart.html", page.encode(errors="replace")), "text/plain": f"<{name} chart>", **others}


def _plotly(figure, validate=True, **options):
    import json

    import plotly.io

    sizes = {f"default_{side}": options[side] for side in ("width", "height") if options.get(side)}
    page = plotly.io.to_html(figure, options.get("config"), include_plotlyjs=True, validate=validate, **sizes)
    bundle = _chart("Plotly", page)
    if listeners:
        bundle["application/vnd.plotly.v1+json"] = json.loads(plotly.io.to_json(figure, validate=validate))
    return bundle


def _altair(chart):
    import importlib.util

    linked = chart.to_html()
    can_inline = importlib.util.find_spec("vl_convert") is not None
    return _chart("Altair", chart.to_html(inline=True) if can_inline else linked, **{"text/html": linked})


def _bokeh(plot):
    from bokeh.embed import file_html
    from bokeh.resources import CDN, INLINE

    linked = {"text/html": file_html(plot, CDN, "Bokeh")} if listeners else {}
    return _chart("Bokeh", file_html(plot, INLINE, "Bokeh"), **linked)


def _picture(image):
    file = io.BytesIO()
    (image if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16") else image.convert("RGBA")).save(file, "PNG")
    return {"image/png": file.getvalue(), "text/plain": repr(image)}


def _matplotlib(figure):
    """`helse_figures` saves it, and tells the listeners."""
    helse_figures.show_now(figure)
    return {}


def _table(frame, text):
    """The name of a table that was cut says so."""
    ending = f"first-{MAX_ROWS}-rows.csv" if len(frame) > MAX_ROWS else "csv"
    bundle = {FILE: (ending, text.encode(errors="replace")), "text/plain": repr(frame)}
    if listeners and hasattr(frame, "_repr_html_"):
        bundle["text/html"] = frame._repr_html_() or ""
    return bundle


def _pandas(frame):
    index = frame.index
    only_counts = type(index).__name__ == "RangeIndex" and (index.start, index.step, index.name) == (0, 1, None)
    return _table(frame, frame.head(MAX_ROWS).to_csv(index=not only_counts))


def _polars(frame):
    import csv

    file = io.StringIO()
    csv.writer(file).writerows([frame.columns, *frame.head(MAX_ROWS).iter_rows()])
    return _table(frame, file.getvalue())


_KNOWN = (
    ("pandas", "DataFrame", _pandas),
    ("polars", "DataFrame", _polars),
    ("plotly.basedatatypes", "BaseFigure", _plotly),
    ("altair", "TopLevelMixin", _altair),
    ("bokeh.models", "LayoutDOM", _bokeh),
    ("PIL.Image", "Image", _picture),
    ("matplotlib.figure", "Figure", _matplotlib),
)


def _in_plotly(renderers):
    @functools.wraps(renderers.show)
    def show(fig, renderer=None, validate=True, **options):
        publish(_plotly(fig, validate, **options))

    renderers.show = show


def _in_plotly_offline(offline):
    def prepare_nothing(connected=False):
        """Each chart brings its own script."""

    def iplot(figure_or_data, *_, validate=True, config=None, **__):
        import plotly.tools

        publish(_plotly(plotly.tools.return_figure_from_figure_or_data(figure_or_data, validate), config=config))

    offline.init_notebook_mode, offline.iplot = prepare_nothing, iplot


def _in_altair(altair):
    def show(self, *_, **__):
        publish(_altair(self))

    altair.TopLevelMixin.show = altair.TopLevelMixin.display = show


def _in_bokeh(showing):
    @functools.wraps(showing.show)
    def show(obj, *_, **__):
        if showing.curstate().file:
            showing.save(obj)
        publish(_bokeh(obj))

    showing.show = show


def _in_bokeh_output(output):
    output.output_notebook = functools.wraps(output.output_notebook)(lambda *_, **__: None)


def _in_pillow(module):
    @functools.wraps(module.Image.show)
    def show(self, title=None):
        publish(_picture(self))

    module.Image.show = show


def _in_ipython(functions):
    real_display = functions.display

    @functools.wraps(real_display)
    def display(*things, **options):
        """Outside a cell IPython only prints them, which stays as it is."""
        from IPython.core.formatters import DisplayFormatter
        from IPython.core.interactiveshell import InteractiveShell

        for thing in () if InteractiveShell.initialized() else things:
            bundle = thing if options.get("raw") else bundle_of(thing)
            publish(DisplayFormatter().format(thing)[0] if bundle is None else bundle)
        return real_display(*things, **options)

    functions.display = display


_ADAPTERS = {
    "plotly.io._renderers": _in_plotly,
    "plotly.offline.offline": _in_plotly_offline,
    "altair": _in_altair,
    "bokeh.io.showing": _in_bokeh,
    "bokeh.io.output": _in_bokeh_output,
    "PIL.Image": _in_pillow,
    "IPython.core.display_functions": _in_ipython,
}


def adapt(module):
    """A module of the project may have a library's name, and a library's next version may differ."""
    try:
        _ADAPTERS[module.__name__](module)
    except AttributeError:
        return
