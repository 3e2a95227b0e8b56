"""Packing folders as the usual tools do."""

import io
import tarfile
import zipfile


def pack(folder, archive, top="", method=zipfile.ZIP_DEFLATED):
    """By the archive's suffix. `top` is a folder that wraps the rest."""
    archive.parent.mkdir(parents=True, exist_ok=True)
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive, "w", method) as zipped:
            for path in sorted(folder.rglob("*"), reverse=True):
                zipped.write(path, f"{top}/{path.relative_to(folder).as_posix()}")
    else:
        with tarfile.open(archive, "w" if archive.suffix == ".tar" else f"w:{archive.suffix[1:]}") as tar:
            tar.add(folder, top or ".")
    return archive


def tar_of(archive, members, mode="w"):
    """From names to bytes, or to the fields of an entry without any."""
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, mode) as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            fields, data = (content, b"") if isinstance(content, dict) else ({"size": len(content)}, content)
            for field, value in fields.items():
                setattr(entry, field, value)
            tar.addfile(entry, io.BytesIO(data))
    return archive


def zip_of(archive, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(archive, "w", method) as zipped:
        for name, data in members.items():
            zipped.writestr(name, data)
    return archive
