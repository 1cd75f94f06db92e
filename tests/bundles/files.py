"""Small projects and wheels, written on the spot."""

import zipfile


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def script(*dependencies, python=None):
    lines = [f"dependencies = {list(dependencies)!r}", *([f'requires-python = "{python}"'] if python else [])]
    return "".join(f"# {line}\n" for line in ["/// script", *lines, "///"])


def wheel(folder, name, version="1", requires=(), code=""):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{module}-{version}-py3-none-any.whl"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{module}.py", code)
        archive.writestr(f"{info}/METADATA", "\n".join(metadata + [f"Requires-Dist: {r}" for r in requires]))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", f"{module}.py,,\n{info}/METADATA,,\n{info}/WHEEL,,\n")
    return path
