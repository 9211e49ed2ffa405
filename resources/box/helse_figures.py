"""Saves every Matplotlib figure that is shown or left open as one PNG in $HELSE_FIGURES.

Nothing is imported or changed until the script itself imports Matplotlib, or a library that `helse_shown` adapts.
"""

import os
import sys

MAX_FIGURES = 200
MAX_SIDE = 8000  # pixels; a larger figure is drawn at a lower resolution

_FOLDER = os.environ.get("HELSE_FIGURES", "")
_WINDOWED = ("gtk", "macosx", "nbagg", "notebook", "qt", "tk", "webagg", "wx", "inline", "ipympl", "widget", "module:")
# What scripts for Windows and macOS ask for. The fallback font answers to these names.
_EAST_ASIAN_FONTS = (
    *("SimHei", "SimSun", "KaiTi", "Microsoft YaHei", "Microsoft JhengHei", "PingFang SC", "Heiti TC", "STHeiti"),
    *("MS Gothic", "Meiryo", "Yu Gothic", "Hiragino Sans", "IPAexGothic", "Malgun Gothic", "AppleGothic"),
    *("NanumGothic", "Arial Unicode MS", "Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans CJK KR"),
)
_shown = {}  # each figure that is shown and still open, with its file's name
_inherited = set()  # a forked child leaves its parent's figures to the parent
_count = 0


def install():
    sys.meta_path.insert(0, _Watcher())


class _Watcher:
    def find_spec(self, name, path=None, target=None):
        if name not in _WRAPPERS:
            return None
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader:
                    spec.loader = _Loader(spec.loader, _WRAPPERS[name])
                return spec
        return None


class _Loader:
    def __init__(self, loader, wrapper):
        self._loader = loader
        self._wrapper = wrapper

    def __getattr__(self, name):
        return getattr(self._loader, name)

    def exec_module(self, module):
        module.__loader__ = module.__spec__.loader = self._loader
        self._wrapper(module, self._loader.exec_module)


def save_output(ending, data):
    """For whatever else is shown. The ending of its name tells Helse what it is."""
    name = _new_name() or (ending == "ipynb" and "last")
    if name:
        path = os.path.join(_FOLDER, name)
        os.makedirs(_FOLDER, exist_ok=True)
        with open(f"{path}.part", "wb") as file:
            file.write(data)
        os.replace(f"{path}.part", f"{path}.{ending}")


def show_now(figure):
    _save_last(figure)
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close(figure)


def close_all():
    """At the end of a cell, as in a notebook."""
    if "matplotlib.pyplot" in sys.modules:
        _save_the_rest()
        sys.modules["matplotlib.pyplot"].close("all")


def start_over():
    """The interpreter goes on with another run."""
    global _FOLDER, _count
    _FOLDER, _count = os.environ["HELSE_FIGURES"], 0


def _load_other(module, execute):
    execute(module)
    __import__("helse_shown").adapt(module)


def _load_fonts(module, execute):
    """A box's home is new each time, so Matplotlib would list every font again, and might say so."""
    import contextlib
    import logging
    import shutil

    def copy_lists(source, target):
        with contextlib.suppress(OSError):
            os.makedirs(target, exist_ok=True)
            for name in os.listdir(source):
                if name.startswith("fontlist-") and name.endswith(".json") and name not in os.listdir(target):
                    shutil.copyfile(os.path.join(source, name), os.path.join(target, name))

    logging.getLogger(module.__name__).addFilter(lambda record: "building the font cache" not in str(record.msg))
    own = sys.modules["matplotlib"].get_cachedir()
    copy_lists(os.environ.get("HELSE_FONT_LISTS", ""), own)
    had = set(os.listdir(own))
    execute(module)
    if set(os.listdir(own)) != had:
        copy_lists(own, _FOLDER)
    if os.path.isfile(font := os.environ.get("HELSE_FALLBACK_FONT", "")):
        _fall_back_to(font, module)


def _fall_back_to(font, module):
    """A setting would not last: seaborn and most styles replace the list of fonts, and so do scripts."""
    manager = module.fontManager
    known = {entry.name for entry in manager.ttflist}
    manager.ttflist += [module.FontEntry(fname=font, name=name) for name in _EAST_ASIAN_FONTS if name not in known]
    if find := getattr(manager, "_find_fonts_by_props", None):  # Matplotlib 3.6 and later
        manager._find_fonts_by_props = lambda *args, **kwargs: [*find(*args, **kwargs), font]


def _load_pyplot(pyplot, execute):
    import atexit
    import functools

    matplotlib = sys.modules["matplotlib"]
    if _is_windowed(dict.get(matplotlib.rcParams, "backend")):
        dict.__setitem__(matplotlib.rcParams, "backend", "agg")
    execute(pyplot)
    real_close, real_switch = pyplot.close, pyplot.switch_backend

    @functools.wraps(pyplot.show)
    def show(*args, block=None, **kwargs):
        figures = _open_figures()
        block = args[0] if args else block
        if not (block or (block is None and not matplotlib.is_interactive())):
            for figure in figures:
                _note_shown(figure)
            return
        # A person would look at the windows and close them, and the next plot would start a new figure.
        for figure in figures:
            _save_last(figure)
        real_close("all")

    @functools.wraps(real_close)
    def close(*args, **kwargs):
        before = _open_figures() if _shown else []
        real_close(*args, **kwargs)
        for figure in before:
            if figure in _shown and figure not in _open_figures():
                _save_last(figure)

    @functools.wraps(real_switch)
    def switch_backend(newbackend):
        return real_switch("agg" if _is_windowed(newbackend) else newbackend)

    @functools.wraps(matplotlib.figure.Figure.show)
    def show_figure(self, warn=True):
        _note_shown(self)

    def wait_for_nobody(self, *args, **kwargs):
        _note_shown(self)

    def click_nowhere(self, *args, **kwargs):
        _note_shown(self)
        return []

    pyplot.show, pyplot.close, pyplot.switch_backend = show, close, switch_backend
    figure_class = matplotlib.figure.Figure
    figure_class.show, figure_class.waitforbuttonpress, figure_class.ginput = (
        show_figure,
        wait_for_nobody,
        click_nowhere,
    )
    atexit.register(_save_the_rest)  # Later than Matplotlib's own handler, and so run before it closes the figures.
    os.register_at_fork(after_in_child=_forget_parent)


def _is_windowed(backend):
    return not isinstance(backend, str) or any(word in backend.lower() for word in _WINDOWED)


def _open_figures():
    managers = sys.modules["matplotlib._pylab_helpers"].Gcf.figs
    figures = (manager.canvas.figure for _, manager in sorted(managers.items()))
    return [figure for figure in figures if figure not in _inherited]


def _forget_parent():
    _inherited.update(_open_figures())
    _shown.clear()


def _note_shown(figure):
    """It is saved at once, in case the run is cut short, and again as it is when it closes."""
    if figure not in _shown and not _is_blank(figure):
        _shown[figure] = _new_name()
        _save(figure, _shown[figure])


def _save_last(figure):
    name = _shown.pop(figure, None)
    if not _is_blank(figure):
        _save(figure, name or _new_name())


def _save_the_rest():
    for figure in dict.fromkeys([*_open_figures(), *_shown]):
        _save_last(figure)


def _is_blank(figure):
    return len(figure.get_children()) <= 1  # only its background


def _new_name():
    import time

    global _count
    _count += 1
    return f"{time.monotonic_ns():020}-{os.getpid()}" if _count <= MAX_FIGURES + 1 else ""


def _save(figure, name):
    import contextlib
    import logging
    import warnings

    if not name:
        return
    matplotlib, path = sys.modules["matplotlib"], os.path.join(_FOLDER, name)
    quiet_before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        plain = matplotlib.rc_context({"savefig.bbox": None, "savefig.transparent": False})
        with warnings.catch_warnings(record=True) as warned, plain:
            warnings.simplefilter("always")
            dpi = min(figure.dpi, MAX_SIDE / max(figure.get_size_inches()))
            os.makedirs(_FOLDER, exist_ok=True)
            figure.savefig(f"{path}.part", format="png", dpi=dpi, backend="agg")
            # Helse cannot search pixels for a secret, so it is given the words too.
            words = "\n".join(text.get_text() for text in figure.findobj(matplotlib.text.Text))
        _write(f"{path}.words", words)
        os.replace(f"{path}.part", f"{path}.png")
        if any(str(warning.message).startswith("Glyph ") for warning in warned):
            _write(f"{path}.glyphs", "")
        for listener in getattr(sys.modules.get("helse_shown"), "listeners", ()):
            with open(f"{path}.png", "rb") as file:
                listener({"image/png": file.read(), "text/plain": repr(figure)})
    except Exception as error:
        with contextlib.suppress(OSError):
            _write(f"{path}.problem", f"{type(error).__name__}: {error}")
    finally:
        logging.disable(quiet_before)


def _write(path, text):
    with open(path, "w", encoding="utf-8", errors="replace") as file:
        file.write(text)


_WRAPPERS = {"matplotlib.font_manager": _load_fonts, "matplotlib.pyplot": _load_pyplot}
_WRAPPERS.update(dict.fromkeys(("plotly.io._renderers", "plotly.offline.offline", "altair", "PIL.Image"), _load_other))
_WRAPPERS.update(dict.fromkeys(("bokeh.io.showing", "bokeh.io.output", "IPython.core.display_functions"), _load_other))
