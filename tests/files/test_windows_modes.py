"""On Windows, `os.stat` of a path gives `.bat` and `.exe` execute bits, and a listing or a descriptor does not."""

import os

from helse_desktop.files import scanning, tree


def test_a_batch_file_is_changed_and_undone_as_any_other(bench, monkeypatch):
    def making_up_bits(real):
        def stat(path, **options):
            _, (fields, more) = real(path, **options).__reduce__()
            return os.stat_result((fields[0] | 0o111 * str(path).endswith(".bat"), *fields[1:]), more)

        return stat

    for name in ("stat", "lstat"):
        monkeypatch.setattr(os, name, making_up_bits(getattr(os, name)))
    monkeypatch.setattr(scanning, "_WINDOWS", True)
    monkeypatch.setattr(tree, "_MAKES_UP_BITS", True)
    bench.write({"a.bat": "old", "untouched.bat": "same"})
    assert bench.run({"a.bat": "newer", "b.bat": "added"}) == {"a.bat": "modified", "b.bat": "added"}
    bench.apply()
    assert (bench.text("a.bat"), bench.text("b.bat")) == ("newer", "added")
    bench.undo()
    assert (bench.text("a.bat"), (bench.project / "b.bat").exists()) == ("old", False)
